/* lbpcore's C interface. It needs a Python interpreter in the process.
 *
 * Call lbp_import() once, with the GIL, in any source file of your program or library. Until then a
 * function imports lbpcore itself if its thread holds the GIL, and otherwise fails with
 * LBP_NOT_IMPORTED. lbpcore/capi.pxd describes every function.
 */
#ifndef LBPCORE_H
#define LBPCORE_H

#include <Python.h>
#include <stdint.h>

#include "capi_api.h" /* generated from capi.pxd: a pointer to each function, for this file alone */

/* The parameters that several functions share, and the same as arguments. */
#define LBP_IMAGE_PARAMETERS \
    const void *image, int dtype, int64_t height, int64_t width, int64_t row_stride, int64_t col_stride
#define LBP_IMAGE image, dtype, height, width, row_stride, col_stride
#define LBP_ROWS_PARAMETERS \
    lbp_plan plan, lbp_workspace workspace, LBP_IMAGE_PARAMETERS, int64_t first_row, int64_t stop_row
#define LBP_ROWS plan, workspace, LBP_IMAGE, first_row, stop_row
#define LBP_MASK_PARAMETERS const uint8_t *mask, int64_t mask_row_stride, int64_t mask_col_stride
#define LBP_MASK mask, mask_row_stride, mask_col_stride

#define LBP_NOT_IMPORTED_TEXT "lbp_import() has not been called"

/* Each function's result, name, parameters and arguments, and what it gives before the import. */
#define LBP_FUNCTIONS(GIVES, DOES) \
    GIVES(int, version, (void), (), 0) \
    GIVES(const char *, message, (int status), (status), LBP_NOT_IMPORTED_TEXT) \
    GIVES(const char *, last_error, (void), (), LBP_NOT_IMPORTED_TEXT) \
    GIVES(int, plan_lbp, \
          (int P, double R, const char *mapping, const char *border, lbp_plan *plan), \
          (P, R, mapping, border, plan), LBP_NOT_IMPORTED) \
    GIVES(int, plan_dropin, (int P, double R, const char *method, lbp_plan *plan), \
          (P, R, method, plan), LBP_NOT_IMPORTED) \
    GIVES(int, plan_var, (int P, double R, const char *border, lbp_plan *plan), \
          (P, R, border, plan), LBP_NOT_IMPORTED) \
    GIVES(int, plan_bsif, (int size, int bits, const char *border, lbp_plan *plan), \
          (size, bits, border, plan), LBP_NOT_IMPORTED) \
    GIVES(int, plan_descriptor, (PyObject *descriptor, lbp_plan *plan), \
          (descriptor, plan), LBP_NOT_IMPORTED) \
    GIVES(int, plan_named, (const char *name, lbp_plan *plan), (name, plan), LBP_NOT_IMPORTED) \
    DOES(plan_free, (lbp_plan plan), (plan)) \
    GIVES(int, workspace_new, (lbp_plan plan, lbp_workspace *workspace), \
          (plan, workspace), LBP_NOT_IMPORTED) \
    DOES(workspace_free, (lbp_workspace workspace), (workspace)) \
    GIVES(int64_t, bins, (lbp_plan plan), (plan), -1) \
    GIVES(int64_t, halo, (lbp_plan plan), (plan), -1) \
    GIVES(int64_t, output_dtype, (lbp_plan plan), (plan), -1) \
    GIVES(int, output_shape, \
          (lbp_plan plan, int64_t height, int64_t width, int64_t *out_height, int64_t *out_width), \
          (plan, height, width, out_height, out_width), LBP_NOT_IMPORTED) \
    GIVES(int, codes, \
          (LBP_ROWS_PARAMETERS, void *out, int out_dtype, int64_t out_height, int64_t out_width, \
           int64_t out_row_stride, int64_t out_col_stride), \
          (LBP_ROWS, out, out_dtype, out_height, out_width, out_row_stride, out_col_stride), \
          LBP_NOT_IMPORTED) \
    GIVES(int, histogram, (LBP_ROWS_PARAMETERS, int64_t *counts, int64_t n_bins), \
          (LBP_ROWS, counts, n_bins), LBP_NOT_IMPORTED) \
    GIVES(int, histogram_grid, \
          (LBP_ROWS_PARAMETERS, LBP_MASK_PARAMETERS, \
           int64_t *counts, int64_t grid_rows, int64_t grid_cols, int64_t n_bins), \
          (LBP_ROWS, LBP_MASK, counts, grid_rows, grid_cols, n_bins), LBP_NOT_IMPORTED) \
    GIVES(int, histogram_labels, \
          (LBP_ROWS_PARAMETERS, LBP_MASK_PARAMETERS, \
           const void *labels, int label_dtype, int64_t label_row_stride, int64_t label_col_stride, \
           int64_t *counts, int64_t n_labels, int64_t n_bins), \
          (LBP_ROWS, LBP_MASK, labels, label_dtype, label_row_stride, label_col_stride, \
           counts, n_labels, n_bins), LBP_NOT_IMPORTED) \
    GIVES(int, model_load, (const char *path, lbp_model *model), (path, model), LBP_NOT_IMPORTED) \
    DOES(model_free, (lbp_model model), (model)) \
    GIVES(int64_t, n_classes, (lbp_model model), (model), -1) \
    GIVES(int64_t, n_channels, (lbp_model model), (model), -1) \
    GIVES(const char *, class_name, (lbp_model model, int64_t index), (model, index), NULL) \
    GIVES(double, max_distance, (lbp_model model), (model), -1) \
    GIVES(int, class_distances, \
          (lbp_model model, lbp_workspace workspace, LBP_IMAGE_PARAMETERS, int64_t n_channels, \
           int64_t channel_stride, LBP_MASK_PARAMETERS, double *distances, int64_t n_classes), \
          (model, workspace, LBP_IMAGE, n_channels, channel_stride, LBP_MASK, distances, n_classes), \
          LBP_NOT_IMPORTED)

#define LBP_MEMBER(result, name, parameters, ...) result (*name) parameters;
#define LBP_VOID_MEMBER(name, parameters, ...) void (*name) parameters;
struct lbp_functions {
    LBP_FUNCTIONS(LBP_MEMBER, LBP_VOID_MEMBER)
    int are_imported;
};

/* The linker keeps one copy, which all the source files share. Each version has its own. */
#ifdef _WIN32
__declspec(selectany) struct lbp_functions lbp_functions_3 = {0};
#else
__attribute__((weak, visibility("hidden"))) struct lbp_functions lbp_functions_3;
#endif

/* Returns 0, or -1 with a Python exception set. */
static inline int lbp_import(void)
{
    if (import_lbpcore__capi() < 0) /* an older lbpcore fails here: it lacks some functions */
        return -1;
#define LBP_COPY(result, name, ...) lbp_functions_3.name = lbp_##name;
#define LBP_VOID_COPY(name, ...) lbp_functions_3.name = lbp_##name;
    LBP_FUNCTIONS(LBP_COPY, LBP_VOID_COPY)
    lbp_functions_3.are_imported = 1;
    return 0;
}

/* Waiting here for the GIL could be for ever, so a thread that lacks it does not try. */
static inline int lbp_is_imported(void)
{
#ifndef Py_LIMITED_API
    if (!lbp_functions_3.are_imported && Py_IsInitialized() && PyGILState_Check()
        && !PyErr_Occurred() && lbp_import() < 0)
        PyErr_Clear();
#endif
    return lbp_functions_3.are_imported;
}

#undef lbp_version
#undef lbp_message
#undef lbp_last_error
#undef lbp_plan_lbp
#undef lbp_plan_dropin
#undef lbp_plan_var
#undef lbp_plan_bsif
#undef lbp_plan_descriptor
#undef lbp_plan_named
#undef lbp_plan_free
#undef lbp_workspace_new
#undef lbp_workspace_free
#undef lbp_bins
#undef lbp_halo
#undef lbp_output_dtype
#undef lbp_output_shape
#undef lbp_codes
#undef lbp_histogram
#undef lbp_histogram_grid
#undef lbp_histogram_labels
#undef lbp_model_load
#undef lbp_model_free
#undef lbp_n_classes
#undef lbp_n_channels
#undef lbp_class_name
#undef lbp_max_distance
#undef lbp_class_distances

#define LBP_DEFINE(result, name, parameters, arguments, failure) \
    static inline result lbp_##name parameters \
    { \
        return lbp_is_imported() ? lbp_functions_3.name arguments : failure; \
    }
#define LBP_VOID_DEFINE(name, parameters, arguments) \
    static inline void lbp_##name parameters \
    { \
        if (lbp_is_imported()) \
            lbp_functions_3.name arguments; \
    }
LBP_FUNCTIONS(LBP_DEFINE, LBP_VOID_DEFINE)

#endif
