include "lanes/plain.pxi"
include "everything.pxi"
