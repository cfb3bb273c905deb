include "everything.pxi"
