"""Applying a model to an image without the GIL: whole, or a tile of its windows at a time."""

cimport cython
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from lbpcore._kernels.dispatch cimport kernels
from lbpcore._kernels.table cimport Bins, Norm, PixelType, ceil_div, item_size
from lbpcore._matching.scoring cimport Scorer
from lbpcore._model.pooling cimport Pool, Rule, add_windows, start_pool
from lbpcore._walk.counts cimport bins_of
from lbpcore._walk.job cimport Job, Outcome
from lbpcore._walk.plan cimport Plan
from lbpcore._walk.walk cimport take_image_means, walk
from lbpcore._walk.workspace cimport Workspace

from .handles cimport MASKED, Frame, Judge, Match, NativeModel, best_match
from .spacing cimport n_windows
from .window_counts cimport Span, WindowCounter, place

cdef Py_ssize_t TILE_VALUES = 1 << 19  # in the rows of a tile's windows, or in their distances
cdef Py_ssize_t TILE_WINDOWS = 1 << 14


cdef class ScoringJudge(Judge):
    """What both kinds share: turning counts into rows, and scoring up to `most_rows` of those."""

    cdef NativeModel model
    cdef Plan plan
    cdef Workspace workspace
    cdef Scorer scorer
    cdef Bins bins
    cdef PixelType row_type
    cdef char* rows
    cdef void* scratch

    def __init__(
        self, NativeModel model not None, Workspace workspace not None, Scorer scorer not None,
        norm, Py_ssize_t most_rows,
    ):
        self.model = model
        self.plan = model.plan
        self.workspace = workspace
        self.scorer = scorer
        self.bins = bins_of(model.plan, norm)
        self.row_type = PixelType.INT64 if self.bins.norm == Norm.COUNTS else PixelType.FLOAT32
        self.rows = <char*>self.allocate(most_rows * scorer.n_features * item_size(self.row_type))
        self.scratch = self.allocate(scorer.scratch_bytes)
        self.distances = <double*>self.allocate(scorer.n_classes * sizeof(double))
        self.worst_top = self.worst_left = -1

    cdef void put_histograms(
        self, const int64_t* counts, Py_ssize_t n, Py_ssize_t index
    ) noexcept nogil:
        """Apply the norm to n histograms, and put them into the rows, after `index` others."""
        cdef char* out = self.rows + index * self.bins.count * item_size(self.row_type)
        if self.bins.norm == Norm.COUNTS:
            memcpy(out, counts, n * self.bins.count * sizeof(int64_t))
        else:
            kernels.normalise(counts, n, &self.bins, <float*>out)


cdef inline Job channel_job(const Frame* frame, Py_ssize_t channel) noexcept nogil:
    cdef Job job = frame.job
    job.image.data += channel * frame.channel_stride
    return job


@cython.final
cdef class ImageJudge(ScoringJudge):
    """For a model without a window, to which an image is one row."""

    cdef int64_t* counts  # (cell row, cell column, bin)

    def __init__(self, NativeModel model, Workspace workspace, *, Scorer scorer, norm):
        super().__init__(model, workspace, scorer, norm, 1)
        self.counts = <int64_t*>self.allocate(scorer.n_features * sizeof(int64_t))

    cdef Outcome measure(self, const Frame* frame) noexcept nogil:
        cdef Py_ssize_t channel, n_cells = self.model.grid_rows * self.model.grid_cols
        cdef Outcome outcome
        cdef Job job
        for channel in range(self.model.n_channels):
            memset(self.counts, 0, n_cells * self.bins.count * sizeof(int64_t))
            job = channel_job(frame, channel)
            job.counts = self.counts
            outcome = walk(self.plan, self.workspace, &job)
            if outcome:
                return outcome
            self.put_histograms(self.counts, n_cells, channel * n_cells)
        self.scorer.score_rows(self.rows, self.row_type, 1, self.scratch, self.distances)
        return Outcome.DONE


@cython.final
cdef class WindowJudge(ScoringJudge):
    """For a model that meets an image through the windows of its map."""

    cdef Rule rule
    cdef double min_coverage
    cdef Py_ssize_t most_windows
    cdef WindowCounter counter
    cdef double* found  # (covered window, class)
    cdef double* means  # (channel, reduction), over the whole image
    cdef bint has_means

    def __init__(
        self, NativeModel model, Workspace workspace, *, Scorer scorer not None, norm, Rule rule,
        double min_coverage,
    ):
        cdef Py_ssize_t longest = max(scorer.n_features, scorer.n_classes)
        self.most_windows = max(1, min(TILE_VALUES // longest, TILE_WINDOWS))
        super().__init__(model, workspace, scorer, norm, self.most_windows)
        self.rule = rule
        self.min_coverage = min_coverage
        self.counter = WindowCounter(self.plan, workspace, model.down, model.across,
                                     self.most_windows)
        self.found = <double*>self.allocate(8 * self.most_windows * scorer.n_classes)
        self.means = <double*>self.allocate(8 * model.n_channels * self.plan.n_reductions)

    cdef Outcome measure(self, const Frame* frame) noexcept nogil:
        cdef Pool pool
        start_pool(&pool, self.rule, self.scorer.n_classes, self.distances)
        self.worst_top = self.worst_left = -1
        return self.score_tiles(frame, &pool, NULL, NULL)

    cdef Outcome map(self, const Frame* frame, int32_t* classes, float* distances) noexcept nogil:
        return self.score_tiles(frame, NULL, classes, distances)

    cdef Outcome score_tiles(
        self, const Frame* frame, Pool* pool, int32_t* classes, float* distances
    ) noexcept nogil:
        """Score every window, for a pool or else for a map."""
        cdef Py_ssize_t height = frame.job.image.height
        cdef Py_ssize_t width = frame.job.image.width
        cdef Py_ssize_t n_rows = n_windows(self.model.down, height)
        cdef Py_ssize_t n_cols = n_windows(self.model.across, width)
        # Tiles code their shared pixels twice, and square ones share the fewest.
        cdef Py_ssize_t widest = max(<Py_ssize_t>sqrt(self.most_windows),
                                     self.most_windows // n_rows)
        cdef Py_ssize_t tile_cols = even_share(n_cols, widest)
        cdef Py_ssize_t tile_rows = even_share(n_rows, self.most_windows // tile_cols)
        cdef bint is_one_tile = tile_rows == n_rows and tile_cols == n_cols
        cdef Py_ssize_t i, j
        cdef Outcome outcome
        self.has_means = False
        for i in range(ceil_div(n_rows, tile_rows)):
            place(&self.counter.rows, height, i * tile_rows, tile_rows)
            for j in range(ceil_div(n_cols, tile_cols)):
                place(&self.counter.cols, width, j * tile_cols, tile_cols)
                outcome = self.score_tile(frame, is_one_tile)
                if outcome:
                    return outcome
                if pool:
                    self.pool_tile(pool)
                else:
                    self.map_tile(classes, distances, n_cols)
        return Outcome.DONE

    cdef Outcome score_tile(self, const Frame* frame, bint is_one_tile) noexcept nogil:
        """Measure from the covered windows of the placed tile, into `found`."""
        cdef Py_ssize_t n_covered = self.counter.find_covered(&frame.job.mask, self.min_coverage)
        if not n_covered:
            return Outcome.DONE
        cdef Py_ssize_t channel
        cdef Outcome outcome
        cdef Job job
        # A walk that sees the whole image takes its means itself, and is quicker for it.
        if not is_one_tile and not self.has_means:
            outcome = self.take_means(frame)
            if outcome:
                return outcome
        for channel in range(self.model.n_channels):
            job = channel_job(frame, channel)
            if self.has_means:
                job.means = self.means + channel * self.plan.n_reductions
            outcome = self.counter.count(&job)
            if outcome:
                return outcome
            self.put_covered(channel)
        self.scorer.score_rows(self.rows, self.row_type, n_covered, self.scratch, self.found)
        return Outcome.DONE

    cdef Outcome take_means(self, const Frame* frame) noexcept nogil:
        cdef Py_ssize_t channel, n = self.plan.n_reductions
        cdef Outcome outcome
        cdef Job job
        for channel in range(self.model.n_channels):
            job = channel_job(frame, channel)
            outcome = take_image_means(self.plan, self.workspace, &job)
            if outcome:
                return outcome
            memcpy(self.means + channel * n, self.workspace.means, n * sizeof(double))
        self.has_means = True
        return Outcome.DONE

    cdef void put_covered(self, Py_ssize_t channel) noexcept nogil:
        """Put one channel's histograms of the covered windows into their rows."""
        cdef Py_ssize_t n = self.counter.rows.count * self.counter.cols.count
        cdef Py_ssize_t n_channels = self.model.n_channels
        cdef Py_ssize_t stop, first = 0, n_put = 0
        while first < n:
            stop = first + 1
            if self.counter.is_covered[first]:
                # With one channel, neighbours stay side by side, and one call takes them all.
                while n_channels == 1 and stop < n and self.counter.is_covered[stop]:
                    stop += 1
                self.put_histograms(self.counter.counts + first * self.bins.count, stop - first,
                                    n_put * n_channels + channel)
                n_put += stop - first
            first = stop

    cdef void pool_tile(self, Pool* pool) noexcept nogil:
        cdef const Span* rows = &self.counter.rows
        cdef const Span* cols = &self.counter.cols
        cdef const double* found = self.found
        cdef Py_ssize_t i
        for i in range(rows.count * cols.count):
            if not self.counter.is_covered[i]:
                continue
            if add_windows(pool, found, 1) and self.rule != Rule.MEAN:
                self.worst_top = rows.first_pixels[i // cols.count]
                self.worst_left = cols.first_pixels[i % cols.count]
            found += self.scorer.n_classes

    cdef void map_tile(self, int32_t* classes, float* distances, Py_ssize_t n_cols) noexcept nogil:
        cdef const Span* rows = &self.counter.rows
        cdef const Span* cols = &self.counter.cols
        cdef const double* found = self.found
        cdef Py_ssize_t row, col, entry
        cdef Match match
        for row in range(rows.count):
            for col in range(cols.count):
                match = Match(MASKED, NAN)
                if self.counter.is_covered[row * cols.count + col]:
                    match = best_match(self.model, found)
                    found += self.scorer.n_classes
                entry = (rows.first + row) * n_cols + cols.first + col
                classes[entry] = match.index
                distances[entry] = NAN if match.index == MASKED else <float>match.distance


cdef inline Py_ssize_t even_share(Py_ssize_t total, Py_ssize_t most) noexcept nogil:
    """Size the fewest parts that are nearly equal, and have at most so much each."""
    return ceil_div(total, ceil_div(total, most))
