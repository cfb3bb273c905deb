"""Turning totals into means."""

from libc.math cimport isfinite

from .operators cimport Operator
from .plan cimport SCALE_CHECK, is_among


cdef Outcome conclude(Plan plan, const Total* totals, int kinds, double* means) noexcept nogil:
    """Turn the totals of some kinds of reduction into means. A scale check can fail here."""
    cdef Py_ssize_t i
    for i in range(plan.n_reductions):
        if not is_among(plan.reductions[i].kind, kinds):
            continue
        means[i] = (<Operator>plan.reductions[i].term.operator).conclude(&totals[i])
        if not isfinite(means[i]):
            return Outcome.OVERFLOW
        if plan.reductions[i].kind & SCALE_CHECK and means[i]:
            return Outcome.OTHER_SCALE
    return Outcome.DONE
