include "lanes/avx512vnni.pxi"
include "everything.pxi"
