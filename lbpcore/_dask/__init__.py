"""The graphs behind `lbpcore.dask`."""

from lbpcore._dask.features import lazy_features
from lbpcore._dask.graphs import GraphBuilder, lazy
from lbpcore._dask.images import lazy_image
from lbpcore._dask.regions import lazy_regions
