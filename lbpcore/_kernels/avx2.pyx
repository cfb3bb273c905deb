include "lanes/avx2.pxi"
include "everything.pxi"
