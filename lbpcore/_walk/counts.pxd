from lbpcore._kernels.table cimport Bins

from .plan cimport Plan


cdef Bins bins_of(Plan plan, norm)
