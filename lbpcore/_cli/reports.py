"""Printing what a training found out."""

from lbpcore._cli.messages import counted, say
from lbpcore._model import Classifier
from lbpcore._training import HeldOut, Report


def print_report(report: Report, classifier: Classifier, is_added: bool) -> None:
    windows = "" if report.n_windows is None else f"{report.n_windows} windows of "
    outlined = f", {report.n_outlined} of the images with outlines" if report.n_outlined else ""
    images = "1 image" if report.n_images == 1 else f"{report.n_images} images"
    print(f"{windows}{images} in {counted(report.n_classes, 'class')}{outlined}")
    if is_added:
        print(f"the model now has {counted(len(classifier.classes), 'class')}")
    if len(report.trials) > 1:
        for metric, trial in report.trials.items():
            print(f"  with {metric}: {trial.accuracy:.1%}")
    print(f"metric: {report.metric}")
    if classifier.is_inspector:
        _print_threshold(report, classifier.parameters.max_distance)
    elif report.held_out:
        _print_validation(report, report.held_out, len(classifier.classes))
    elif is_added and report.metric == "mahalanobis" and not classifier.has_rows:
        say("there is no cross-validation, since the model keeps a summary in place of its rows")
    else:
        say(
            "cross-validation, and a guide for --max-distance, need a class of two different images"
        )


def _print_threshold(report: Report, max_distance: float | None) -> None:
    if max_distance is None:
        say(
            "the inspector has no threshold, which comes from training on two good parts or more "
            "at once: classify will need --max-distance"
        )
    elif max_distance == report.max_distance:
        share = f"{report.false_rejects:.1%}"
        print(f"max_distance, which should reject {share} of good parts: {max_distance:.4g}")
    else:
        print(f"max_distance, as it was given: {max_distance:.4g}")


def _print_validation(report: Report, held_out: HeldOut, n_classes: int) -> None:
    n_scored = len(held_out.true)
    unit = "images" if report.n_windows is None else "windows"
    if report.accuracy is not None:
        sample = f", on a sample of {report.n_sampled} {unit}" if report.n_sampled else ""
        print(f"cross-validated accuracy: {report.accuracy:.1%} of {n_scored} {unit}{sample}")
        if n_unscored := n_classes - len(set(held_out.true.tolist())):
            classes = counted(n_unscored, "class")
            say(f"that leaves out {classes}, with too few different images to hold any out")
    if report.guide is not None:
        percentile = f"{report.guide_percentile}th percentile of held-out distances"
        print(f"{percentile}, a guide for --max-distance: {report.guide:.4g}")
