"""Counting overlapping windows, each under its own means, from the layers of their area.

A window slides down each column. The order of its pixels does not matter, so the gathered rows form
a ring in which each row that enters replaces one that has left. Totals are exact, so a window's are
those of all the rows down to its bottom, less those that were noted at its top.
"""

from libc.string cimport memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport Total

from . cimport layers


cdef Rect area_of(const Windows* windows, Rect group) noexcept nogil:
    """Find the area that a group of windows spans."""
    return Rect(windows.tops[group.top], windows.tops[group.bottom - 1] + windows.height,
                windows.lefts[group.left], windows.lefts[group.right - 1] + windows.width)


cdef bint can_slide(
    Plan plan, Workspace workspace, const Windows* windows, Rect group
) noexcept nogil:
    """Tell whether the workspace has room for a group of windows."""
    return layers.fits(plan, workspace, area_of(windows, group), windows.height * windows.width,
                       windows.height * plan.n_reductions * sizeof(Total))


cdef Outcome slide(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows, Rect group
) noexcept nogil:
    """Count a group of windows whose area's layers are prepared."""
    cdef Outcome outcome = Outcome.DONE
    cdef Py_ssize_t col
    layers.make_room(plan, workspace, windows.height * windows.width)
    for col in range(group.left, group.right):
        outcome = outcome or slide_down(plan, workspace, job, windows, group, col)
    return outcome


cdef Outcome slide_down(
    Plan plan, Workspace workspace, const Job* job, const Windows* windows, Rect group,
    Py_ssize_t col,
) noexcept nogil:
    """Count one column of a group."""
    cdef Py_ssize_t height = windows.height
    cdef Py_ssize_t size = plan.n_reductions * sizeof(Total)
    cdef Py_ssize_t row, bottom, stop
    cdef Py_ssize_t entered = windows.tops[group.top]  # The rows above this one are in the totals.
    cdef Py_ssize_t unopened = group.top  # From this window on, no totals have been noted.
    cdef Total* own
    cdef Outcome outcome
    memset(workspace.totals, 0, size)
    for row in range(group.top, group.bottom):
        bottom = windows.tops[row] + height
        entered = max(entered, windows.tops[row])
        while entered < bottom:
            while unopened < group.bottom and windows.tops[unopened] == entered:
                memcpy(noted_at(plan, workspace, entered, height), workspace.totals, size)
                unopened += 1
            stop = min(bottom, entered - entered % height + height)
            if unopened < group.bottom:
                stop = min(stop, windows.tops[unopened])
            enter_rows(plan, workspace, windows, entered, stop, col)
            entered = stop
        own = noted_at(plan, workspace, windows.tops[row], height)
        if row == group.top or windows.tops[row] != windows.tops[row - 1]:  # A top may repeat.
            kernels.subtract_totals(workspace.totals, plan.n_reductions, own)
        outcome = layers.count(plan, workspace, height * windows.width, own,
                               job.counts + (row * windows.n_cols + col) * plan.n_bins)
        if outcome:
            return outcome
    return Outcome.DONE


cdef inline Total* noted_at(
    Plan plan, Workspace workspace, Py_ssize_t top, Py_ssize_t height
) noexcept nogil:
    """Find the totals that are noted at a window's top. They follow the layers."""
    return <Total*>workspace.layers.free + top % height * plan.n_reductions


cdef void enter_rows(
    Plan plan, Workspace workspace, const Windows* windows, Py_ssize_t top, Py_ssize_t bottom,
    Py_ssize_t col,
) noexcept nogil:
    """Gather some rows of a column, which do not pass the ring's end, and add them up."""
    cdef Rect area = workspace.tile.area
    cdef Py_ssize_t left = windows.lefts[col] - area.left
    cdef Py_ssize_t start = top % windows.height * windows.width
    cdef Py_ssize_t y, stop = start
    for y in range(top - area.top, bottom - area.top):
        layers.choose(workspace, y * workspace.tile.pitch + left, windows.width, stop)
        stop += windows.width
    layers.gather(workspace, stop)
    layers.add_up(plan, workspace, start, stop, workspace.totals)
