"""Training models: their samples and copies, the folds, the choice of a metric, and thresholds."""

from lbpcore._training.jobs import (
    DEFAULT_DESCRIPTOR,
    FALSE_REJECTS,
    INSPECTION_DESCRIPTOR,
    Recipe,
    Trained,
    add_to_model,
    train_classes,
    train_parts,
    train_strokes,
)
from lbpcore._training.report import Report
from lbpcore._training.samples import Run
from lbpcore._training.validation import HeldOut
