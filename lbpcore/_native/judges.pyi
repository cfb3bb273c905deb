from typing import Any, final

from lbpcore._matching.scoring import Scorer
from lbpcore._model.pooling import Rule

from .handles import Judge, NativeModel

class ScoringJudge(Judge):
    def __init__(
        self, model: NativeModel, workspace: Any, scorer: Scorer, norm: str | None, most_rows: int
    ) -> None: ...

@final
class ImageJudge(ScoringJudge):
    def __init__(
        self, model: NativeModel, workspace: Any, *, scorer: Scorer, norm: str | None
    ) -> None: ...

@final
class WindowJudge(ScoringJudge):
    def __init__(
        self,
        model: NativeModel,
        workspace: Any,
        *,
        scorer: Scorer,
        norm: str | None,
        rule: Rule,
        min_coverage: float,
    ) -> None: ...
