"""Maps of where each class lies in an image, and their files."""

from lbpcore._maps.backdrops import LONGEST_SIDE, read_backdrop
from lbpcore._maps.colours import class_colours
from lbpcore._maps.files import (
    CLASS_SUFFIXES,
    SOFTWARE,
    TIFF_SUFFIXES,
    Legend,
    is_ours,
    write_classes,
    write_distances,
)
from lbpcore._maps.places import place_of_map
from lbpcore._maps.prediction import Classify, MapMaker, MapSettings
from lbpcore._maps.result import TextureMap
