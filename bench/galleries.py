"""Queries on large galleries of float32 models, on one thread.

Each cell is the time of one `sum()` over the models over ours for a probe, then ours.
"""

from functools import partial

import numpy as np

import lbpcore as lc
from common import Rows, race, run_tables


def galleries() -> Rows:
    yield (
        "Gallery",
        ["`predict`, one probe", "`predict`, 64 probes", "`pairwise_distances`, one probe"],
    )
    for shape in [(20_000, 4096), (100_000, 944)]:
        models = np.random.default_rng(0).random(shape, np.float32)
        for metric in ("chi2", "intersection", "log_likelihood"):
            predict = (
                lc.HistogramClassifier(metric).fit(models, np.arange(len(models)) // 2).predict
            )
            assert predict(models[:64]).tolist() == [i // 2 for i in range(64)]
            ratios = [
                race(partial(predict, models[:1]), models.sum, 1),
                race(partial(predict, models[:64]), models.sum, 64),
                race(partial(lc.pairwise_distances, models[:1], models, metric), models.sum, 1),
            ]
            ratios[1] = ratios[1]._replace(times=64 * ratios[1].times)
            yield "{:,} x {}, {}".format(*shape, metric), ratios


if __name__ == "__main__":
    run_tables(galleries)
