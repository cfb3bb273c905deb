"""Our own files: their kinds and format versions, and putting one in place once it is whole."""

from lbpcore._storage.archives import (
    SIDECAR_KIND,
    Streamed,
    kind_of,
    mapped,
    open_parquet,
    parquet_metadata,
    read,
    reading,
    write,
)
from lbpcore._storage.matlab import read_filters
from lbpcore._storage.outputs import (
    archive_of,
    check_replaceable,
    replacing,
    replacing_csv,
    settle_csv,
    sidecar,
    working_folder_of,
)
