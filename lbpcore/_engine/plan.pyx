"""What a walk computes, and the scratch memory that one thread needs for it."""

cimport cython

from lbpcore._kernels.table cimport BLOCK

from .loader cimport MOST_PREFILTERS
from .operators cimport Operator
from .planes cimport VALID, WRAP
from .prefilter cimport PrefilterStage
from .tile cimport SPARE_ROWS

from .planes import DTYPES


@cython.final
cdef class Plan(Buffers):
    """One or more outputs, each the joint code of a list of operators. Threads may share it.

    checks
        Reductions that must conclude 0.
    refusals
        For each dtype that it does not take, the reason.
    is_strict
        Whether NaN, infinity and integers beyond 2^53 are errors, unless they are no-data.
    n_unmasked
        How many of the first outputs cover the whole image, whatever the mask.

    `margins` are the rows and columns at each edge where some output has no code, `reaches` how far
    it reads, and `wraps` whether it reads the opposite edge. `bin_edges` say where each output lies
    in a histogram. `reductions` is the plan of the walk before: `n_means` means, then checks.
    """

    def __init__(self, outputs, *, checks=(), refusals=None, bint is_strict=True, n_unmasked=0):
        self.operators, self.n_outputs, self.forms = sum(outputs, []), len(outputs), {}
        self.terms = <Term*>self.allocate(len(self.operators) * sizeof(Term))
        self.outputs = <Output*>self.allocate(self.n_outputs * sizeof(Output))
        self.is_strict, self.heeds_mask, self.refusals = is_strict, not n_unmasked, refusals or {}
        self.accepted = sum([(d not in self.refusals) << k for k, d in enumerate(DTYPES)])

        cdef Output* output
        cdef Py_ssize_t i, term = 0
        sources, reductions = {}, {}
        for i in range(self.n_outputs):
            output = &self.outputs[i]
            output.first_term, output.first_bin, output.n_bins = term, self.n_bins, 1
            for operator in outputs[i]:
                self.add_term(&self.terms[term], operator, output, sources, reductions)
                term += 1
            output.stop_term, output.heeds_mask = term, i >= n_unmasked
            self.n_bins += output.n_bins

        self.n_means = len(reductions)
        reductions |= {reduction_key(check, check): check for check in checks}
        if reductions:
            self.reductions = Plan([[op] for op in reductions.values()], n_unmasked=self.n_means)
        margins = list(zip(*[self.outputs[i].margin for i in range(self.n_outputs)]))
        self.margin, self.margins = list(map(min, margins)), tuple(map(max, margins))
        self.reaches = tuple(self.reach)
        self.wraps = tuple([
            any([self.terms[i].source.border[axis] == WRAP for i in range(term)])
            for axis in range(2)
        ])
        self.bin_edges = (*[self.outputs[i].first_bin for i in range(self.n_outputs)], self.n_bins)
        self.edges = <Py_ssize_t*>self.allocate(len(self.bin_edges) * sizeof(Py_ssize_t))
        for i in range(self.n_outputs + 1):
            self.edges[i] = self.bin_edges[i]
        self.form_names = sum([1 << name for name in self.forms])
        # With the forms made of it, a tile stays in the second-level cache. Its halo is read again
        # for each tile, so a tile is squarer where that is wider, and grows where it is very wide.
        self.tile_area = 32768
        self.tile_width = (
            2048 if self.reach[0] <= 1 else 232 if 5 < self.reach[0] <= 32 else
            512 if self.reach[1] > 256 else 1024
        )
        self.tile_width = max(self.tile_width, self.reach[1] // 2)
        self.tile_height = max(16, min(2 * self.reach[0], 64), self.reach[0] // 8)

    cdef add_term(self, Term* term, given, Output* output, dict sources, dict reductions):
        cdef Operator reduction, op = given
        cdef PrefilterStage prefilter
        cdef Py_ssize_t axis, further = 0
        if len(op.prefilters) > MOST_PREFILTERS:
            raise ValueError(f"a descriptor can have up to {MOST_PREFILTERS} prefilters in a row")
        term.operator, term.source.border = <void*>op, op.border
        for prefilter in op.prefilters:
            term.source.prefilters[term.source.depth] = <void*>prefilter
            term.source.depth += 1
            further += prefilter.halo
            self.cost += prefilter.cost
        term.source.number = sources.setdefault(source_key(op), len(sources))
        for reduction in op.reductions:
            reduction.prefilters = op.prefilters
            reductions.setdefault(reduction_key(reduction, op), reduction)
            term.means[term.n_means] = list(reductions).index(reduction_key(reduction, op))
            term.n_means += 1
        for axis in range(2):
            term.reach[axis] = op.halo[axis] + further
            self.halo[axis] = max(self.halo[axis], op.halo[axis])
            self.reach[axis] = max(self.reach[axis], term.reach[axis])
            if op.border[axis] == VALID:
                output.margin[axis] = max(output.margin[axis], op.halo[axis])
        output.n_bins *= op.n_bins
        self.depth = max(self.depth, term.source.depth)
        self.forms |= op.forms
        self.cost += op.cost

    def check_dtype(self, dtype):
        if self.refusals and dtype.newbyteorder("=") in self.refusals:
            raise ValueError(self.refusals[dtype.newbyteorder("=")])


cdef tuple source_key(Operator operator):
    return tuple([(<PrefilterStage?>prefilter).key for prefilter in operator.prefilters])


cdef tuple reduction_key(Operator reduction, Operator user):
    return reduction.key, reduction.window, source_key(user)


@cython.final
cdef class Workspace(Buffers):
    """One thread's buffers."""

    cdef int fit(self, Plan plan, Py_ssize_t height, Py_ssize_t width) except -1:
        """Grow to serve this plan on images up to this size."""
        # The 8 is the narrowest tile. Kernels run past the last centre by up to two blocks.
        cdef Py_ssize_t pitch = min(width, plan.tile_width) + 2 * plan.reach[1] + 8
        cdef Py_ssize_t centres = max(plan.tile_area, min(height, plan.tile_height) * pitch)
        centres += 4 * BLOCK
        cdef Py_ssize_t pixels = centres + (2 * plan.reach[0] + SPARE_ROWS) * pitch
        if pixels > self.pixels:
            self.tile, self.loader = Tile(pixels), Loader(pixels)
            self.pixels, self.form_names = pixels, 0
        if plan.form_names & ~self.form_names:
            for name, maker in plan.forms.items():
                self.tile.provide(name, maker)
            self.form_names |= plan.form_names
        self.loader.deepen(plan.depth)
        cdef Py_ssize_t n_reductions = 0 if plan.reductions is None else plan.reductions.n_outputs
        if centres > self.centres or n_reductions > self.n_reductions:
            centres, n_reductions = max(centres, self.centres), max(n_reductions, self.n_reductions)
            self.arrays, self.centres, self.n_reductions = [], 0, 0
            self.results = <char*>self.allocate(8 * centres)
            self.more_results = <char*>self.allocate(8 * centres)
            self.keep = <uint8_t*>self.allocate(centres)
            self.totals = <Total*>self.allocate(n_reductions * sizeof(Total))
            self.means = <double*>self.allocate(n_reductions * sizeof(double))
            self.centres, self.n_reductions = centres, n_reductions
        return 0 if plan.reductions is None else self.fit(plan.reductions, height, width)


# Making a workspace takes longer than a small image does, so those of ordinary size are kept.
cdef list idle_workspaces = []
cdef Py_ssize_t MOST_PIXELS_KEPT = 1 << 18


cdef Workspace borrow_workspace(Plan plan, Py_ssize_t height, Py_ssize_t width):
    cdef Workspace workspace
    try:
        workspace = idle_workspaces.pop()
    except IndexError:
        workspace = Workspace()
    workspace.fit(plan, height, width)
    return workspace


cdef void return_workspace(Workspace workspace):
    if workspace.pixels <= MOST_PIXELS_KEPT:
        idle_workspaces.append(workspace)
