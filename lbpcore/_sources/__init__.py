"""What users give as images: checking it, drawing batches from it, and opening each source."""

from lbpcore._sources.batch import Batch, Failure, Source, blamed, bytes_held, source_of
from lbpcore._sources.drawing import PlainColumn, Sources, is_one_source
from lbpcore._sources.fingerprints import FINGERPRINT_BYTES, NO_FINGERPRINT, fingerprint
from lbpcore._sources.pages import OpenSource, Page
