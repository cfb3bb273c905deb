include "lanes/avx512.pxi"
include "everything.pxi"
