"""What a training found out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lbpcore._training.validation import HeldOut


@dataclass
class Report:
    """The facts that `lbpcore train` prints. `TextureModel` explains those in `record`.

    Attributes
    ----------
    trials : dict
        The results of each metric that was cross-validated.
    has_accuracy : bool
        Whether their accuracy means anything.
    """

    metric: str
    n_images: int
    n_classes: int
    n_windows: int | None = None
    n_passed_over: int = 0
    n_sampled: int | None = None
    trials: dict[str, HeldOut] = field(default_factory=dict)
    has_accuracy: bool = True
    n_outlined: int = 0
    max_distance: float | None = None
    false_rejects: float | None = None

    @property
    def held_out(self) -> HeldOut | None:
        """The results of the metric that was kept."""
        return self.trials.get(self.metric)

    @property
    def accuracy(self) -> float | None:
        return self.held_out.accuracy if self.held_out and self.has_accuracy else None

    @property
    def guide_percentile(self) -> int:
        return 95 if self.metric == "kernel" else 99

    @property
    def guide(self) -> float | None:
        """A threshold that few held-out samples pass."""
        if self.held_out is None:
            return None
        distances = self.held_out.own_distances
        if self.metric == "kernel":  # Its distances have a ceiling, which the mistakes reach.
            distances = distances[self.held_out.is_right]
        return float(np.percentile(distances, self.guide_percentile)) if len(distances) else None

    def record(self) -> dict[str, Any]:
        """Give the facts as plain values."""
        trials = self.trials if self.has_accuracy else {}
        return {
            "n_images": self.n_images,
            "n_windows": self.n_windows,
            "n_classes": self.n_classes,
            "n_passed_over": self.n_passed_over,
            "n_outlined": self.n_outlined,
            "metric": self.metric,
            "accuracy": self.accuracy,
            "accuracies": {metric: trial.accuracy for metric, trial in trials.items()},
            "n_scored": len(self.held_out.true) if self.held_out else 0,
            "n_sampled": self.n_sampled,
            "guide": self.guide,
            "max_distance": self.max_distance,
            "false_rejects": self.false_rejects,
        }
