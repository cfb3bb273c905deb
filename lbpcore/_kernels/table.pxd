"""What the engine and the kernels agree on.

Most kernels work on a *run*: consecutive positions of a tile's flat buffer, in which a neighbour
lies at a constant distance from its centre. A run's length is a multiple of BLOCK, and every buffer
is padded for it, so the hot loops have no remainder.
"""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef enum:
    BLOCK = 128  # two of the widest vectors, in bytes
    RUN = 1024  # the longest run: its working set stays in the first-level cache
    OCTET = RUN + BLOCK  # from one octet of a run to the next
    GROUP = 32  # taps that are compared at a time
    GROUP_BYTES = (GROUP >> 3) * OCTET
    SHARED_REACH = 64  # columns across which taps can share a blend of two rows
    BLEND = RUN + 2 * BLOCK  # room for one such blend
    FILTER_GROUP = 4  # filters whose sums share the registers
    LARGEST_FILTER = 255
    QUICK_CUTS = 32  # the most cuts that the variance's first pass takes
    LONGEST_TAIL = 12  # of a smoothing kernel, beyond its centre
    SCALES = 3  # of LETRIST
    BLOCK_SAMPLES = 4  # whose dot products with BLOCK_MODELS rows share the registers
    BLOCK_MODELS = 3
    PANEL_SAMPLES = 6  # whose sums with the rows of a panel share the registers
    LONE_PANELS = 3  # whose sums with a single sample do
    LIMBS = 70
    PIECE_LENGTH = 16  # Copies of one length cost no mispredicted branches.
    RECORD_ROOM = 1 << 15  # the bytes that a median filter works in

ctypedef fused item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused code:
    uint8_t
    uint16_t
    uint32_t

cdef enum PixelType:  # planes.pyx names the dtype of each
    BOOL, UINT8, UINT16, UINT32, UINT64, INT8, INT16, INT32, INT64, FLOAT16, FLOAT32, FLOAT64

cdef enum Rule:  # how a sample is computed in float64
    EXACT  # the sum of whole-number weight x (pixel - centre)
    INTEGER  # EXACT in fewer operations, for small integers, on which nothing rounds
    SKIMAGE  # scikit-image's blend, whose rounding varies with the position

cdef enum Side:  # where a sample must lie, by at least a threshold, to set its bit
    ABOVE, BELOW, EITHER
    MAGNITUDE_AND_SIGN  # two patterns from one sampling: EITHER, then ABOVE without the threshold

cdef enum Norm:
    COUNTS, L1, L2, HELLINGER

cdef enum Metric:
    CHI2, INTERSECTION

cdef enum Pairing:  # the term that an entry of a sample makes with one of a matrix
    PRODUCT, SQUARED_GAP


cdef struct Rows:
    # Rows of contiguous items, which start `stride` bytes apart.
    char* data
    Py_ssize_t count, stride

cdef struct ShareRows:
    # Padded rows of shares, and a row of distances for each sample.
    Rows samples, models, out
    Py_ssize_t n_bins  # with the padding
    const void* weights  # for the bins, or NULL
    double scale  # of every distance
    Metric metric
    bint is_double


cdef struct Run:
    # Consecutive positions of a tile, whose rows are `pitch` apart.
    Py_ssize_t length, pitch
    Py_ssize_t first  # where its first centre lies in the tile's buffers
    Py_ssize_t start  # the same, counted from the tile's first centre
    Py_ssize_t top, left  # the place of that one in the image

cdef struct Pixels:
    # True pixel values from a run's first centre on: bytes if there are any, or else float64.
    const uint8_t* bytes
    const double* doubles

cdef struct Extent:
    double low, span  # no pixel is outside low to low + span; the span is NaN if one is not finite

cdef struct Tap:
    # One neighbour, and the 2x2 block of pixels around it.
    double row, col  # offset from the centre
    Py_ssize_t top, left  # the block's first pixel
    Py_ssize_t down, right  # 1, or 0 along an axis where the offset is whole
    double weights[4]  # whole numbers that add up to 1e10, in row order
    float shares[4]  # the weights, scaled to add up to 1
    int16_t far_weight[2]  # along each axis: from the nearer pixel towards the other, in 65536ths
    bint from_last[2]  # whether the nearer pixel is the second
    int blend  # the tap of its group that makes the blend of its two rows
    Py_ssize_t blend_left, blend_right  # in that tap: the columns that its users read
    bint outside  # never inside the image, so always 0

cdef struct FixedPixels:
    # A tile in 16-bit fixed point. Position i is item i // 2 of half i % 2.
    const int16_t* halves[2]
    const uint8_t* uneven  # -slack where the 2x2 block at a position is not flat, otherwise 0
    int slack
    bint keeps_distinct  # pixels are equal where their fixed-point values are

cdef struct Comparison:
    # What sets a tap's bit.
    Side side
    Rule rule
    double threshold  # for 1e10 x (sample - centre)

cdef struct Keys:
    # The magnitudes of a group of taps, as magnitudes.pxi abridges them.
    const Tap* taps
    int count
    const double* pixels  # from the tile's first centre on
    double ceiling  # no magnitude is much higher
    int16_t* of_tap[GROUP]

cdef struct Piece:
    # Where PIECE_LENGTH items are copied from, and to. The next piece overwrites any excess.
    int32_t source, target

cdef struct Uniformity:
    # What the uniform mappings need to know of a group of bits, then of all the groups so far.
    uint8_t ones[RUN]
    uint8_t changes[RUN]
    uint8_t rise[RUN]  # 1 + the place where the ones begin, or 0
    uint8_t last[RUN]
    uint16_t all_ones[RUN]
    uint16_t all_changes[RUN]
    uint16_t all_rises[RUN]

cdef struct Bank:
    # A filter bank. The filter with index i gives bit i.
    int size, bits
    int row_length  # the size, rounded up to whole vectors
    const double* weights  # (bits, size, row_length)
    const double* l1_norms  # the sum of each filter's |weights|
    const double* gains  # each filter's sum, or 0 if it is zero-sum
    bint has_gain
    const float* float_weights  # (group, size * size, FILTER_GROUP): for the slopes, then gain
    const int32_t* paired  # (group, size * size // 2, FILTER_GROUP): the same as pairs of int16
    float paired_error  # of a response from `paired`, for each unit of steepness

cdef struct Slopes:
    # The difference from each pixel to the next: float32, or that and the following as two int16.
    const void* across
    const void* down
    const float* steepness  # of the 2x2 block at each position; 0 only if it is flat
    bint are_paired
    double span  # of the pixels, if the slopes are paired

cdef struct Patch:
    # A rectangle of codes of `size` bytes, and which of them count (NULL: all).
    const char* codes
    const uint8_t* keep
    int size
    Py_ssize_t height, width, pitch

cdef struct Total:
    # A sum with no rounding, so that its order is free. Totals add up field by field.
    int64_t count, infinities
    int64_t limbs[LIMBS]  # limb k counts units of 2^(32 k - 1074)

cdef struct ScaleSigns:
    # How many pixels show each sign of their scale.
    int64_t above_ceiling, outside_unit, fractions, unlike_next

cdef struct Medians:
    # Median-filtered pixels. Bytes come with two more arrays for the first pass of rings.pxi.
    Pixels pixels
    const int16_t* shorts  # the same values
    const uint8_t* slacks  # of the 2x2 block at each position

cdef struct Gaussian:
    # The kernels of a Gaussian and its derivatives, from the centre outwards. Only `first` is odd.
    int tail
    float smooth[LONGEST_TAIL + 1]
    float first[LONGEST_TAIL + 1]
    float second[LONGEST_TAIL + 1]

cdef struct Derivatives:
    # What LETRIST needs at one scale.
    float* magnitudes[2]  # g and d
    uint8_t* shapes  # 4 T + S

cdef struct Bins:
    # A row of counts: histograms side by side, each of which is normalised alone.
    Py_ssize_t count, n_histograms
    const Py_ssize_t* edges
    Norm norm


cdef struct Kernels:
    # copying.pxi
    void (*pick)(const char*, Py_ssize_t, int, Py_ssize_t, char*) noexcept nogil
    void (*transpose)(const char*, Py_ssize_t, int, Py_ssize_t, Py_ssize_t, char*,
                      Py_ssize_t) noexcept nogil
    void (*swap_bytes)(void*, int, Py_ssize_t) noexcept nogil
    void (*store_codes)(const Patch*, PixelType, char*, Py_ssize_t, Py_ssize_t) noexcept nogil
    void (*luma)(const uint8_t*, int, Py_ssize_t, uint8_t*) noexcept nogil
    void (*copy_pieces)(const char*, int, const Piece*, Py_ssize_t, char*,
                        Py_ssize_t) noexcept nogil

    # flags.pxi
    void (*to_flags)(uint8_t*, Py_ssize_t) noexcept nogil
    void (*merge_flags)(const uint8_t*, const uint8_t*, Py_ssize_t, uint8_t*) noexcept nogil
    Py_ssize_t (*count_flags)(const uint8_t*, Py_ssize_t) noexcept nogil
    Py_ssize_t (*list_differences)(
        const char*, const char*, const uint8_t*, Py_ssize_t, Py_ssize_t, int32_t*
    ) noexcept nogil
    bint (*find_unusable)(const void*, PixelType, Py_ssize_t, uint8_t*) noexcept nogil
    void (*clear_flagged)(void*, int, const uint8_t*, Py_ssize_t) noexcept nogil

    # pixels.pxi
    void (*to_doubles)(const void*, PixelType, Py_ssize_t, double*) noexcept nogil
    void (*to_floats)(const void*, PixelType, double, Py_ssize_t, float*) noexcept nogil
    int (*to_integers)(const void*, PixelType, Py_ssize_t, void*, Extent*) noexcept nogil
    Extent (*find_extent)(const double*, Py_ssize_t) noexcept nogil
    void (*round_to_integers)(const double*, double, double, Py_ssize_t, uint16_t*) noexcept nogil
    bint (*keeps_distinct)(const double*, const uint16_t*, Py_ssize_t, uint64_t*) noexcept nogil

    # first_pass.pxi
    void (*to_fixed)(const void*, int, int, Py_ssize_t, int16_t*, int16_t*) noexcept nogil
    void (*mark_uneven)(const void*, int, Py_ssize_t, Py_ssize_t, int, uint8_t*) noexcept nogil
    void (*compare_fixed)(const Tap*, int, const FixedPixels*, const Run*, Side, int, int16_t*,
                          uint8_t*, uint8_t*) noexcept nogil

    # square.pxi
    void (*compare_bytes)(const Tap*, int, const uint8_t*, Py_ssize_t, Py_ssize_t,
                          uint8_t*) noexcept nogil
    void (*compare_unit_circle)(const uint8_t*, Py_ssize_t, Py_ssize_t, uint8_t*,
                                uint8_t*) noexcept nogil
    void (*exceed_unit_circle)(const uint8_t*, const Run*, const Comparison*, uint8_t*,
                               uint8_t*) noexcept nogil

    # sampling.pxi
    void (*compare)(const Tap*, unsigned, const double*, const Run*, Rule, const Comparison*,
                    uint8_t*) noexcept nogil
    unsigned (*second_look)(const Tap*, Pixels, const Run*, const Comparison*, uint8_t*,
                            uint8_t*) noexcept nogil
    void (*sum_magnitudes)(const Tap*, int, const double*, const Run*, Rule, double*) noexcept nogil

    # magnitudes.pxi
    void (*make_keys)(const Keys*, const Run*, Rule, double*) noexcept nogil
    void (*compare_keys)(const Keys*, const int32_t*, Py_ssize_t, double, Py_ssize_t,
                         uint8_t*) noexcept nogil

    # wide_square.pxi
    void (*compare_unit_circle_doubles)(const double*, Py_ssize_t, Py_ssize_t,
                                        uint8_t*) noexcept nogil
    bint (*compare_unit_circle_shorts)(const uint16_t*, double, const Run*, uint8_t*,
                                       uint8_t*) noexcept nogil
    void (*compare_unit_circle_skimage)(const Tap*, const double*, const Run*,
                                        uint8_t*) noexcept nogil

    # variance.pxi
    void (*variance)(const Tap*, int, const double*, const Run*, Rule, double*) noexcept nogil
    void (*bin_variance)(const Tap*, int, const float*, double, Pixels, const Run*, const double*,
                         int, uint8_t*) noexcept nogil

    # mappings.pxi
    void (*merge_octets)(const uint8_t*, int, Py_ssize_t, void*) noexcept nogil
    void (*look_up)(const void*, int, const uint32_t*, Py_ssize_t, void*, int) noexcept nogil
    void (*smallest_rotation)(int, Py_ssize_t, uint32_t*) noexcept nogil
    void (*map_uniform)(const uint8_t*, int, int, bint, Py_ssize_t, Uniformity*, void*,
                        int) noexcept nogil
    void (*quantise)(const double*, const double*, int, Py_ssize_t, void*, int) noexcept nogil
    void (*leading_bits)(const double*, int, uint32_t, Py_ssize_t, uint32_t*) noexcept nogil
    void (*bytes_reach)(const uint8_t*, int, Py_ssize_t, uint8_t*) noexcept nogil
    void (*join)(const void*, int, uint32_t, Py_ssize_t, void*, int) noexcept nogil

    # filters.pxi
    bint (*prefers_pairs)() noexcept nogil
    void (*to_slopes)(const double*, Py_ssize_t, Py_ssize_t, float*, float*, float*) noexcept nogil
    void (*integer_slopes)(const void*, int, Py_ssize_t, Py_ssize_t, bint, void*, void*,
                           float*) noexcept nogil
    void (*filter_bank)(const Bank*, const Slopes*, const double*, const Run*, uint8_t*,
                        uint8_t*) noexcept nogil

    # responses.pxi
    void (*settle_responses)(const Bank*, int, Pixels, double, const Run*, uint8_t*,
                             uint8_t*) noexcept nogil

    # medians.pxi
    void (*median_filter)(int, const char*, PixelType, Py_ssize_t, Py_ssize_t, char*, char*,
                          Py_ssize_t) noexcept nogil

    # rings.pxi
    void (*find_slacks)(const uint8_t*, Py_ssize_t, Py_ssize_t, uint8_t*) noexcept nogil
    void (*compare_rings)(const Tap*, const Medians*, const Tap*, const Medians*, const Run*, Rule,
                          uint8_t*) noexcept nogil

    # gaussians.pxi
    bint (*fourth_roots)(float*, Py_ssize_t) noexcept nogil
    void (*subtract_gaussians)(const Gaussian*, const float*, Py_ssize_t, Py_ssize_t,
                               float*) noexcept nogil
    void (*differentiate)(const Gaussian*, const float*, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                          const Derivatives*) noexcept nogil
    void (*structure_codes)(const float**, const uint8_t**, const double*, Py_ssize_t,
                            uint8_t*) noexcept nogil
    void (*ratio_codes)(const uint8_t**, Py_ssize_t, uint8_t*) noexcept nogil

    # counting.pxi
    void (*count)(const Patch*, Py_ssize_t, int64_t*) noexcept nogil
    void (*count_labelled)(const Patch*, const void*, int, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                           void*, bint) noexcept nogil

    # labels.pxi
    bint (*index_labels)(const void*, PixelType, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                         int32_t*) noexcept nogil

    # totals.pxi
    void (*add_values)(double*, const uint8_t*, Py_ssize_t, Total*) noexcept nogil
    bint (*add_floats)(const float*, const uint8_t*, Py_ssize_t, Total*) noexcept nogil
    void (*add_bytes)(const uint8_t*, const uint8_t*, Py_ssize_t, Total*) noexcept nogil
    void (*add_items)(const char*, int, const uint8_t*, Py_ssize_t, Total*) noexcept nogil
    void (*subtract_totals)(const Total*, Py_ssize_t, Total*) noexcept nogil
    void (*add_magnitudes)(const Tap*, int, const uint8_t*, const uint8_t*, const uint8_t*,
                           const Run*, Total*) noexcept nogil
    void (*count_scale_signs)(const double*, const uint8_t*, double, const Run*,
                              ScaleSigns*) noexcept nogil
    double (*mean)(const Total*, int) noexcept nogil

    # windows.pxi
    void (*normalise)(const int64_t*, Py_ssize_t, const Bins*, float*) noexcept nogil
    void (*add_cells)(int64_t*, const int64_t*, Py_ssize_t, int64_t*) noexcept nogil
    void (*slide)(const int64_t*, const int64_t*, const Py_ssize_t*, const Py_ssize_t*, Py_ssize_t,
                  Py_ssize_t, int64_t*) noexcept nogil

    # distances.pxi
    double (*row_total)(const void*, bint, Py_ssize_t) noexcept nogil
    void (*to_shares)(const void*, bint, double, Py_ssize_t, void*) noexcept nogil
    void (*compare_shares)(const ShareRows*) noexcept nogil

    # logarithms.pxi
    Py_ssize_t (*find_sparsity)(const void*, bint, Py_ssize_t, double*) noexcept nogil
    void (*negative_logs)(const void*, bint, double, double, double, Py_ssize_t,
                          void*) noexcept nogil

    # products.pxi
    double (*dot)(const void*, const void*, bint, Py_ssize_t) noexcept nogil
    void (*dot_block)(const char**, const char**, bint, Py_ssize_t, double*) noexcept nogil
    Py_ssize_t (*panel_bytes)() noexcept nogil
    void (*pair_with_panels)(const Rows*, bint, Py_ssize_t, Pairing, const Rows*,
                             const Rows*) noexcept nogil
    void (*centred_roots)(const void*, bint, double, const void*, bint, Py_ssize_t,
                          void*) noexcept nogil
    void (*exponentials)(void*, bint, double, Py_ssize_t) noexcept nogil

    # hamming.pxi
    bint (*pack_codes)(const uint8_t*, Py_ssize_t, Py_ssize_t, int, bint, uint8_t*,
                       Py_ssize_t) noexcept nogil
    void (*pack_mask)(const uint8_t*, Py_ssize_t, Py_ssize_t, uint8_t*) noexcept nogil
    void (*count_differing_bits)(const uint8_t*, const uint8_t*, int, Py_ssize_t, Py_ssize_t,
                                 Py_ssize_t, int64_t*, int64_t*) noexcept nogil


cdef inline Py_ssize_t ceil_div(Py_ssize_t whole, Py_ssize_t piece) noexcept nogil:
    return (whole + piece - 1) // piece


cdef inline Py_ssize_t whole_blocks(Py_ssize_t n) noexcept nogil:
    """Round up to a multiple of BLOCK."""
    return ceil_div(n, BLOCK) * BLOCK


cdef inline char* row_at(const Rows* rows, Py_ssize_t index) noexcept nogil:
    return rows.data + index * rows.stride


cdef inline int item_size(PixelType kind) noexcept nogil:
    if kind in (BOOL, UINT8, INT8):
        return 1
    if kind in (UINT16, INT16, FLOAT16):
        return 2
    return 4 if kind in (UINT32, INT32, FLOAT32) else 8


cdef inline bint is_small_integer(PixelType kind) noexcept nogil:
    """Tell whether a type has only whole numbers of up to 16 bits, which `Rule.INTEGER` needs."""
    return item_size(kind) <= 2 and kind != FLOAT16


cdef inline Py_ssize_t tap_offset(const Tap* tap, Py_ssize_t pitch) noexcept nogil:
    """Return the distance from a centre to the first pixel of its tap's block."""
    return tap.top * pitch + tap.left


cdef inline void* on_cache_line(void* room) noexcept nogil:
    """Skip up to 63 bytes, to where a cache line starts. A store that straddles two is slow."""
    return <char*>room + -<size_t>room % 64
