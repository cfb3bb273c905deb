"""Native models, from their files.

What only a model needs is imported when one is loaded, so that making a plan does not wait for it.
"""

import io
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from lbpcore._native.handles import Judge, NativeModel
from lbpcore._native.plans import plan_and_dtype
from lbpcore._regions import result_dtype
from lbpcore._util import checks

if TYPE_CHECKING:
    from lbpcore._matching import Scorer
    from lbpcore._model import Classifier, Model


def of_model_file(path: str) -> NativeModel:
    from lbpcore._model import Reading, load

    return _of_model(load(path, Reading.TO_CLASSIFY))


def of_model_content(content: bytes) -> NativeModel:
    from lbpcore._model import Reading, read_model

    return _of_model(read_model(io.BytesIO(content), Reading.TO_CLASSIFY))


def _of_model(model: "Model") -> NativeModel:
    features, classifier, _ = model
    windowing = classifier.windowing
    settings = features.settings(**(windowing.map_settings() if windowing else {}))
    max_distance = classifier.parameters.max_distance
    scorer = classifier.measure().scorer(result_dtype(settings.norm))
    return NativeModel(
        *plan_and_dtype(features.descriptor),
        grid=(1, 1) if settings.grid is None else checks.sizes("grid", settings.grid),
        window=settings.window,
        step=settings.step,
        n_channels=features.n_channels,
        n_classes=scorer.n_classes,
        class_names=classifier.classes.astype(str).tolist(),
        max_distance=math.inf if max_distance is None else max_distance,
        can_classify=_can_classify(classifier),
        takes_votes=classifier.parameters.n_neighbors > 1,
        new_judge=_judge_maker(classifier, scorer, settings.norm),
    )


def _can_classify(classifier: "Classifier") -> bool:
    try:
        classifier.check_can_classify("a max_distance")
    except ValueError:
        return False
    return True


def _judge_maker(
    classifier: "Classifier", scorer: "Scorer", norm: str | None
) -> Callable[..., Judge]:
    from lbpcore._native.judges import ImageJudge, WindowJudge

    if classifier.windowing is None:
        return partial(ImageJudge, scorer=scorer, norm=norm)
    return partial(
        WindowJudge,
        scorer=scorer,
        norm=norm,
        rule=classifier.pooling_rule,
        min_coverage=classifier.windowing.min_coverage,
    )
