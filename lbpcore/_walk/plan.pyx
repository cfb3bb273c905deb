"""All that a walk computes, and how large its tiles are."""

cimport cython

from lbpcore._kernels.table cimport BLOCK

from .loader cimport MOST_PREFILTERS
from .operators cimport Operator
from .planes cimport VALID, WRAP
from .prefilter cimport PrefilterStage
from .tile cimport SPARE_ROWS

from lbpcore._util.errors import BadInput

from .planes import DTYPES

# These sets of kinds are for `Walker.add_totals`.
ALL_REDUCTIONS = EVERY_KIND | ANY_COST
CHEAP_REDUCTIONS = EVERY_KIND | CHEAP
SHARED_REDUCTIONS = SHARED_KINDS | ANY_COST
REGION_REDUCTIONS = REGION_MEAN | ANY_COST

cdef dict KINDS_OF_MEANS = {"region": REGION_MEAN, "mask": MASK_MEAN, "image": IMAGE_MEAN}

# A tile of this many pixels stays in the second-level cache, with what is computed from it.
cdef Py_ssize_t TILE_AREA = 1 << 15
# An image up to this size is taken as one tile if that spares costly work from being done twice.
cdef Py_ssize_t LARGE_TILE_AREA = 284_000


@cython.final
cdef class Plan(Buffers):
    """The operators of a descriptor, arranged for the walk. Threads may share a plan.

    Parameters
    ----------
    outputs : list of list of Operator
        For each histogram, the operators whose joint code it counts.
    checks : list of Operator
        Reductions that must come to 0, or else the image is refused.
    refusals : dict
        The reason why each of some dtypes is refused.
    is_strict : bool
        Whether NaN, infinity and integers beyond 2^53 are errors, unless they are no-data.

    Attributes
    ----------
    margins : (int, int)
        How many rows and columns at each edge lack a code in some output.
    reaches : (int, int)
        How many rows and columns away from its centre a code reads.
    wraps : (bool, bool)
        Whether a code can read the opposite edge, along each axis.
    bin_edges : tuple of int
        Where each output starts in a row of counts, and where the last one ends.
    cost : float
        A rough guess at the nanoseconds that a pixel takes.
    can_guess_means : bool
        Whether a large image can be counted in one pass, as `guessing.pyx` describes.
    """

    def __init__(self, outputs, *, checks=(), refusals=None, bint is_strict=True):
        self.is_strict = is_strict
        self.refusals = refusals or {}
        for kind, dtype in enumerate(DTYPES):
            self.accepted |= (dtype not in self.refusals) << kind
        self.forms = {}
        self.wraps = (False, False)
        self.operators = [operator for output in outputs for operator in output]

        inputs = {}
        places = add_reductions(self, checks, inputs)
        add_outputs(self, outputs, places, inputs)
        self.reaches = tuple(self.reach)
        if self.has_region_means and len(inputs) == 1 and have_one_border(self):
            number_layers(self)
        self.can_guess_means = self.reduction_kinds & COSTLY and are_costly_terms_alone(self)
        choose_tile_sizes(self)

    cdef Capacity capacity_for(self, Py_ssize_t height, Py_ssize_t width):
        """Find the size of the buffers that hold any tile of an image of this size."""
        cdef Py_ssize_t added = 2 * self.padding[1] + self.spare_columns
        cdef Py_ssize_t pitch = min(width, self.tile_width) + added
        cdef Py_ssize_t area = LARGE_TILE_AREA if self.reduction_kinds & COSTLY else TILE_AREA
        # Kernels run past the last centre by up to two blocks.
        cdef Py_ssize_t centres = max(area, min(height, self.tile_height) * pitch) + 4 * BLOCK
        return Capacity(centres, centres + (2 * self.padding[0] + SPARE_ROWS) * pitch)

    cdef bint has_any_of(self, int kinds) noexcept nogil:
        """Tell whether any reduction is of one of these kinds."""
        cdef Py_ssize_t i
        for i in range(self.n_reductions):
            if is_among(self.reductions[i].kind, kinds):
                return True
        return False

    def check_dtype(self, dtype):
        """Raise an error if the plan refuses pixels of this dtype."""
        if self.refusals and dtype.newbyteorder("=") in self.refusals:
            raise BadInput(self.refusals[dtype.newbyteorder("=")])


cdef dict add_reductions(Plan plan, checks, dict inputs):
    """Enter each distinct reduction once. Return their indices, by `reduction_key`."""
    cdef Operator operator, reduction
    cdef Reduction* entry
    found = {}
    for operator in plan.operators:
        for reduction in operator.reductions:
            reduction.prefilters = operator.prefilters
            found.setdefault(reduction_key(reduction, means_kind(operator)), reduction)
    for reduction in checks:
        found.setdefault(reduction_key(reduction, SCALE_CHECK | CHEAP), reduction)

    plan.n_reductions = len(found)
    plan.reduction_operators = list(found.values())
    plan.reductions = <Reduction*>plan.allocate(plan.n_reductions * sizeof(Reduction))
    for index, (key, reduction) in enumerate(found.items()):
        entry = &plan.reductions[<Py_ssize_t>index]
        entry.kind = key[0]
        plan.reduction_kinds |= entry.kind
        add_term(plan, &entry.term, reduction, entry.margin, inputs)
    for axis in range(2):
        margins = [plan.reductions[i].margin[axis] for i in range(plan.n_reductions)]
        plan.reduction_margin[axis] = min(margins, default=0)
    plan.has_image_means = plan.reduction_kinds & IMAGE_MEAN
    plan.has_shared_reductions = plan.reduction_kinds & SHARED_KINDS
    plan.has_region_means = plan.reduction_kinds & REGION_MEAN
    return {key: index for index, key in enumerate(found)}


cdef add_outputs(Plan plan, outputs, dict places, dict inputs):
    """Enter the outputs and their terms. `places` is what `add_reductions` returned."""
    cdef Operator operator
    cdef Output* output
    cdef Term* term
    cdef Py_ssize_t i, n_terms = 0
    plan.n_outputs = len(outputs)
    plan.terms = <Term*>plan.allocate(len(plan.operators) * sizeof(Term))
    plan.outputs = <Output*>plan.allocate(plan.n_outputs * sizeof(Output))
    plan.edges = <Py_ssize_t*>plan.allocate((plan.n_outputs + 1) * sizeof(Py_ssize_t))
    for i in range(plan.n_outputs):
        output = &plan.outputs[i]
        output.first_term = n_terms
        output.first_bin = plan.n_bins
        output.n_bins = 1
        for operator in outputs[i]:
            term = &plan.terms[n_terms]
            n_terms += 1
            add_term(plan, term, operator, output.margin, inputs)
            output.n_bins *= operator.n_bins
            for reduction in operator.reductions:
                term.means_kind = means_kind(operator)
                term.means[term.n_means] = places[reduction_key(reduction, term.means_kind)]
                term.n_means += 1
        output.stop_term = n_terms
        plan.n_bins += output.n_bins
        plan.edges[i + 1] = plan.n_bins

    plan.bin_edges = tuple([plan.edges[i] for i in range(plan.n_outputs + 1)])
    row_margins = [plan.outputs[i].margin[0] for i in range(plan.n_outputs)]
    col_margins = [plan.outputs[i].margin[1] for i in range(plan.n_outputs)]
    plan.margin = (min(row_margins), min(col_margins))
    plan.margins = (max(row_margins), max(col_margins))


cdef add_term(Plan plan, Term* term, Operator operator, Py_ssize_t* margin, dict inputs):
    """Fill in a term, and grow the plan and a margin to suit it.

    `inputs` numbers the distinct chains of prefilters that have been seen so far.
    """
    cdef PrefilterStage prefilter
    cdef Py_ssize_t axis, prefilter_halo = 0
    if len(operator.prefilters) > MOST_PREFILTERS:
        raise ValueError(f"a descriptor can have up to {MOST_PREFILTERS} prefilters in a row")
    term.operator = <void*>operator
    term.source.border = operator.border
    term.source.number = inputs.setdefault(prefilters_key(operator), len(inputs))
    for prefilter in operator.prefilters:
        term.source.prefilters[term.source.depth] = <void*>prefilter
        term.source.depth += 1
        prefilter_halo += prefilter.halo
        plan.cost += prefilter.cost
    for axis in range(2):
        term.reach[axis] = operator.halo[axis] + prefilter_halo
        plan.halo[axis] = max(plan.halo[axis], operator.halo[axis])
        plan.reach[axis] = max(plan.reach[axis], term.reach[axis])
        if operator.border[axis] == VALID:
            margin[axis] = max(margin[axis], operator.halo[axis])
    plan.wraps = tuple([plan.wraps[axis] or operator.border[axis] == WRAP for axis in range(2)])
    plan.depth = max(plan.depth, term.source.depth)
    plan.forms |= operator.forms
    plan.cost += operator.cost


cdef int means_kind(Operator operator):
    """Find the kind of the reductions whose means an operator reads."""
    cdef int scope = KINDS_OF_MEANS[operator.means_cover]
    return scope | (COSTLY if operator.n_deferred_bytes else CHEAP)


cdef tuple prefilters_key(Operator operator):
    return tuple([(<PrefilterStage?>prefilter).key for prefilter in operator.prefilters])


cdef tuple reduction_key(Operator reduction, int kind):
    """Make a key that is equal for reductions that always come to the same value."""
    return kind, reduction.key, reduction.window, prefilters_key(reduction)


cdef bint have_one_border(Plan plan):
    """Tell whether the operators that read beyond the image all read the same there."""
    borders = {operator.window[1] for operator in plan.operators}
    # Behind a prefilter, even "valid" looks beyond the image, for no-data.
    return len(borders if plan.depth else borders - {("valid", "valid")}) <= 1


cdef number_layers(Plan plan):
    """Give the terms and the reductions their layers, if every term can do with layers alone."""
    cdef Operator operator
    cdef Term* term = plan.terms
    cdef Py_ssize_t k, n_flags = plan.n_outputs + plan.n_reductions
    cdef Py_ssize_t n_bytes = n_flags
    cdef double slow_cost = 0
    for operator in plan.operators:
        term.first_layer = plan.n_term_layers
        if not term.means_kind & REGION_MEAN:  # Its one layer holds its codes.
            plan.n_term_layers += 1
            n_bytes += operator.size
        elif operator.n_layers:
            for k in range(term.n_means):
                plan.reductions[term.means[k]].layer = term.first_layer + k
            plan.n_term_layers += operator.n_layers
            n_bytes += operator.layer_bytes
            slow_cost += operator.cost * operator.has_slow_layers
        else:
            return
        term += 1
    if plan.n_term_layers + n_flags <= MOST_LAYERS:
        plan.layer_bytes = n_bytes
        plan.has_slow_layers = slow_cost > plan.cost / 4


cdef bint are_costly_terms_alone(Plan plan):
    """Tell whether each term that reads costly means is the only term of its output."""
    cdef const Output* output
    cdef Py_ssize_t i, j
    for i in range(plan.n_outputs):
        output = &plan.outputs[i]
        for j in range(output.first_term, output.stop_term):
            if plan.terms[j].means_kind & COSTLY and output.stop_term > output.first_term + 1:
                return False
    return True


cdef choose_tile_sizes(Plan plan):
    """Choose the shape of tiles, and find the size of the buffers that hold any of them."""
    cdef PrefilterStage prefilter
    cdef Py_ssize_t prefilter_halo = 0
    for operator in plan.operators + plan.reduction_operators:
        halos = [prefilter.halo for prefilter in operator.prefilters]
        prefilter_halo = max(prefilter_halo, sum(halos))
    # A tile has the widest halo of any term, and all of it goes through each term's prefilters.
    for axis in range(2):
        plan.padding[axis] = plan.halo[axis] + prefilter_halo
    cdef Py_ssize_t rows = plan.padding[0]
    cdef Py_ssize_t cols = plan.padding[1]

    # The halo is read again for each tile. So a tile is squarer where the halo is wider, and it
    # grows where the halo is very wide.
    if rows <= 1:
        plan.tile_width = 2048
    elif 5 < rows <= 32:
        plan.tile_width = 232
    elif cols > 256:
        plan.tile_width = 512
    else:
        plan.tile_width = 1024
    plan.tile_width = max(plan.tile_width, cols // 2)
    plan.tile_height = max(16, min(2 * rows, 64), rows // 8)
    plan.tile_area = TILE_AREA
    plan.spare_columns = 8
    if plan.reduction_kinds & COSTLY:  # It keeps much for each pixel, and little of the halo.
        plan.tile_width = max(plan.tile_width, 1024)
        plan.tile_area = TILE_AREA // 2
        plan.spare_columns = 32

    plan.capacity = plan.capacity_for(plan.tile_height, plan.tile_width)
    plan.buffer_sizes = (
        plan.capacity.centres, plan.capacity.pixels, sum([1 << name for name in plan.forms]),
        plan.depth, plan.n_reductions, plan.has_region_means, plan.can_guess_means,
    )
