"""The setting `means`.

CLBP, LETRIST and MRELBP compare values with their means, so a pixel's code depends on which pixels
those means cover. This setting says which.
"""

from typing import Any, ClassVar

from lbpcore._descriptors.value import Value
from lbpcore._util import checks
from lbpcore._walk import Operator


class UsesMeans(Value):
    """A mixin for descriptors with the setting `means`, which says what their means cover."""

    _settings_when_absent: ClassVar[dict[str, Any]] = {"means": "image"}

    means: str

    def _output_of(self, *operators: Operator) -> list[list[Operator]]:
        """Make one output of some new operators, with their means as the setting says."""
        for operator in operators:
            operator.means_cover = self.means
        return [list(operators)]


def check_means(means: Any) -> str:
    return checks.choice("means", means, ("region", "mask", "image"))
