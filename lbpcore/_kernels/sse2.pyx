include "lanes/sse2.pxi"
include "everything.pxi"
