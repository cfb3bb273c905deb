"""Sharing the work on an area between its regions, though each has means of its own.

Most of a code's work does not depend on the means. It is done once for the area, and leaves
*layers*: arrays with an item for each position of the tile. A region then gathers its pixels from
every layer, adds up those that its means are made of, and only compares and counts.

The layers are numbered in this order: each term's, then the flags of the centres that count in
each output, then those for each reduction. A layer of flags is NULL if every centre counts.
"""

from libc.stdint cimport uint8_t
from libc.string cimport memchr, memcmp, memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport BLOCK, RUN, Patch, whole_blocks

from .means cimport conclude
from .operators cimport Layer, Operator, size_for
from .plan cimport ANY_COST, REGION_MEAN, Output, Reduction, Term, within
from .planes cimport contains, is_empty, overlap
from .tiling cimport fits_one_tile, n_positions_for, trim_to_mask
from .visit cimport apply, flag_centres, load, place_tile, set_means
from .workspace cimport LARGE_ROOM

cdef double LEAST_OVERLAP = 1.5


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    """Find how many items a layer of n takes. An odd number of lines spreads them in the cache."""
    return whole_blocks(n) + BLOCK + 64


cdef bint would_pay(Plan plan, Rect area, double covered) noexcept nogil:
    """Tell whether an area's layers beat a tile for each region. `covered` is their size."""
    return plan.layer_bytes and covered >= LEAST_OVERLAP * n_positions_for(plan, area)


cdef bint fits(
    Plan plan, Workspace workspace, Rect area, Py_ssize_t n_gathered, Py_ssize_t more_bytes
) noexcept nogil:
    """Tell whether there is room for an area's layers, a region's copies, and some more bytes."""
    cdef Py_ssize_t n = padded(n_positions_for(plan, area)) + padded(n_gathered)
    more_bytes += padded(n_gathered) * sizeof(Piece)
    return fits_one_tile(plan, workspace, area) and n * plan.layer_bytes + more_bytes <= LARGE_ROOM


cdef double share_under_mask(Workspace workspace, const Job* job, Rect area) noexcept nogil:
    """Find what share of an area that `fits` lies in the bounding box of the mask there."""
    if not job.mask.data:
        return 1
    cdef Job own = job[0]
    own.area = area
    cdef Rect box = trim_to_mask(workspace, &own, area, area)
    if is_empty(box):
        return 0
    return (<double>(box.bottom - box.top) * (box.right - box.left)
            / ((area.bottom - area.top) * (area.right - area.left)))


cdef bint prepare(Plan plan, Workspace workspace, const Job* job, Rect area) noexcept nogil:
    """Place the tile on an area that `fits`, and make its layers.

    False means that some pixel is out of the ordinary. The regions must then be walked one by one,
    which finds out whether it matters to any of them.
    """
    cdef Layers* layers = workspace.layers
    cdef Py_ssize_t i, n_terms = plan.outputs[plan.n_outputs - 1].stop_term
    cdef const Term* term
    cdef Layer* own
    place_tile(plan, workspace, area)
    for i in range(n_terms):  # The last loading serves every term.
        if load(plan, workspace, job, &plan.terms[i]):
            return False
    layers.free = workspace.large_room
    layers.stride = padded((area.bottom - area.top) * workspace.tile.pitch)
    for i in range(n_terms):
        term = &plan.terms[i]
        own = &layers.prepared[term.first_layer]
        if term.means_kind & REGION_MEAN:
            if not (<Operator>term.operator).prepare(workspace.tile, layers.free, layers.stride,
                                                     own):
                return False
            layers.free += layers.stride * (<Operator>term.operator).layer_bytes
            continue
        own[0] = Layer(layers.free, (<Operator>term.operator).size)
        set_means(workspace.tile, term, workspace.means, 1)
        apply(<Operator>term.operator, workspace.tile, area, own.items, NULL, NULL)
        layers.free += layers.stride * own.size
    prepare_flags(plan, workspace, job)
    return True


cdef void prepare_flags(Plan plan, Workspace workspace, const Job* job) noexcept nogil:
    """Make the layers that say which centres count in each output and in each reduction."""
    cdef Layer* flags = &workspace.layers.prepared[plan.n_term_layers]
    cdef const Output* output
    cdef const Reduction* reduction
    cdef Py_ssize_t i
    for i in range(plan.n_outputs):
        output = &plan.outputs[i]
        flags[i] = flag_kept(workspace, job, output.margin, plan.terms + output.first_term,
                             output.stop_term - output.first_term, flags, i)
    for i in range(plan.n_outputs, plan.n_outputs + plan.n_reductions):
        reduction = &plan.reductions[i - plan.n_outputs]
        flags[i] = Layer(NULL, 1)
        if reduction.kind & REGION_MEAN:
            flags[i] = flag_kept(workspace, job, reduction.margin, &reduction.term, 1, flags, i)


cdef Layer flag_kept(
    Workspace workspace, const Job* job, const Py_ssize_t* margin, const Term* terms,
    Py_ssize_t n_terms, const Layer* earlier, Py_ssize_t n_earlier,
) noexcept nogil:
    """Flag the centres at which some terms all count. An earlier layer serves if it is the same."""
    cdef Rect area = workspace.tile.area
    cdef Rect centres = overlap(area, within(margin, job.image.height, job.image.width))
    cdef Py_ssize_t i, n = (area.bottom - area.top) * workspace.tile.pitch
    if contains(centres, area) and not job.mask.data and not workspace.loader.has_missing:
        return Layer(NULL, 1)
    memset(workspace.keep, 0, n)
    if not is_empty(centres):
        flag_centres(workspace, job, centres, True)
    if workspace.loader.has_missing:
        for i in range(n_terms):
            workspace.loader.drop_near_missing(workspace.tile, terms[i].reach, workspace.keep)
    for i in range(n_earlier):
        if earlier[i].items and not memcmp(earlier[i].items, workspace.keep, n):
            return earlier[i]
    cdef Layer flags = Layer(workspace.layers.free, 1)
    memcpy(flags.items, workspace.keep, n)
    workspace.layers.free += workspace.layers.stride
    return flags


cdef void make_room(Plan plan, Workspace workspace, Py_ssize_t n) noexcept nogil:
    """Lay out the gathered layers for regions of up to n pixels. Equal layers are gathered once."""
    cdef Layers* layers = workspace.layers
    cdef Py_ssize_t i, first
    layers.pieces = <Piece*>layers.free
    layers.free += padded(n) * sizeof(Piece)
    layers.n_distinct = 0
    for i in range(plan.n_term_layers + plan.n_outputs + plan.n_reductions):
        first = 0
        while layers.prepared[first].items != layers.prepared[i].items:
            first += 1
        if not layers.prepared[i].items:
            layers.gathered[i] = layers.prepared[i]
        elif first < i:
            layers.gathered[i] = layers.gathered[first]
        else:
            layers.gathered[i] = Layer(layers.free, layers.prepared[i].size)
            layers.free += padded(n) * layers.prepared[i].size
            layers.distinct[layers.n_distinct] = i
            layers.n_distinct += 1


cdef void gather(Workspace workspace, Py_ssize_t stop) noexcept nogil:
    """Copy the chosen pixels of every layer. Among the gathered ones, they end at `stop`."""
    cdef Layers* layers = workspace.layers
    cdef Py_ssize_t i
    cdef Layer source
    for i in range(layers.n_distinct):
        source = layers.prepared[layers.distinct[i]]
        kernels.copy_pieces(source.items, source.size, layers.pieces, layers.n_pieces,
                            layers.gathered[layers.distinct[i]].items, stop)
    layers.n_pieces = 0


cdef void add_up(
    Plan plan, Workspace workspace, Py_ssize_t start, Py_ssize_t stop, Total* totals
) noexcept nogil:
    """Add the gathered pixels from `start` to `stop` to the totals of the means over regions."""
    cdef const Layer* gathered = workspace.layers.gathered
    cdef const Layer* flags = gathered + plan.n_term_layers + plan.n_outputs
    cdef Py_ssize_t i, piece, x
    cdef Layer values
    for piece in range(ceil_div(stop - start, RUN)):
        x = start + piece * RUN
        for i in range(plan.n_reductions):
            if not plan.reductions[i].kind & REGION_MEAN:
                continue
            values = gathered[plan.reductions[i].layer]
            kernels.add_items(values.items + x * values.size, values.size,
                              <uint8_t*>flags[i].items + x if flags[i].items else NULL,
                              min(RUN, stop - x), &totals[i])


cdef Outcome count(
    Plan plan, Workspace workspace, Py_ssize_t n, const Total* totals, int64_t* counts
) noexcept nogil:
    """Add the codes of the first n gathered pixels, under the means of `totals`, to `counts`."""
    cdef Outcome outcome = conclude(plan, totals, REGION_MEAN | ANY_COST, workspace.means)
    if outcome:
        return outcome
    if workspace.is_interrupted_after(plan.cost * n):
        return Outcome.INTERRUPTED
    cdef const Layer* flags = workspace.layers.gathered + plan.n_term_layers
    cdef const Output* output
    cdef Patch patch = Patch(NULL, NULL, 0, 1, n, n)
    cdef Py_ssize_t i
    for i in range(plan.n_outputs):
        output = &plan.outputs[i]
        patch.keep = <const uint8_t*>flags[i].items
        if patch.keep and not memchr(patch.keep, 1, n):
            continue
        patch.size = size_for(output.n_bins)
        patch.codes = joint_codes(plan, workspace, output, n)
        kernels.count(&patch, output.n_bins, counts + output.first_bin)
    return Outcome.DONE


cdef const char* joint_codes(
    Plan plan, Workspace workspace, const Output* output, Py_ssize_t n
) noexcept nogil:
    """Find an output's codes for the first n gathered pixels."""
    cdef const Term* term = &plan.terms[output.first_term]
    cdef const char* codes = codes_of(term, workspace, n, workspace.results)
    cdef int size = size_for(output.n_bins)
    cdef Py_ssize_t j
    if output.stop_term == output.first_term + 1:
        return codes
    kernels.join(codes, (<Operator>term.operator).size, 0, n, workspace.more_results, size)
    for j in range(output.first_term + 1, output.stop_term):
        term = &plan.terms[j]
        codes = codes_of(term, workspace, n, workspace.results)
        kernels.join(codes, (<Operator>term.operator).size, (<Operator>term.operator).n_bins, n,
                     workspace.more_results, size)
    return workspace.more_results


cdef const char* codes_of(
    const Term* term, Workspace workspace, Py_ssize_t n, char* room
) noexcept nogil:
    """Find a term's codes for the first n gathered pixels. Any that it has to make go to `room`."""
    cdef const Layer* own = &workspace.layers.gathered[term.first_layer]
    cdef Py_ssize_t piece, x
    if not term.means_kind & REGION_MEAN:
        return own.items
    set_means(workspace.tile, term, workspace.means, 1)
    for piece in range(ceil_div(n, RUN)):
        x = piece * RUN
        (<Operator>term.operator).finish(workspace.tile, own, x, min(RUN, n - x),
                                         room + x * (<Operator>term.operator).size)
    return room
