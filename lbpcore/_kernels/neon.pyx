include "lanes/neon.pxi"
include "everything.pxi"
