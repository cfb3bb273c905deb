/* lbpcore's C interface. It needs a Python interpreter in the process.
 *
 * Call lbp_import() once, with the GIL, in each source file that includes this header. The
 * declarations are generated from lbpcore/capi.pxd, which describes every function.
 */
#ifndef LBPCORE_H
#define LBPCORE_H

#include <Python.h>
#include <stdint.h>

#include "capi_api.h"

/* Returns 0, or -1 with a Python exception set. */
static inline int lbp_import(void)
{
    if (import_lbpcore__capi() < 0)
        return -1;
    if (lbp_version() < LBP_VERSION) {
        PyErr_SetString(PyExc_ImportError, "the installed lbpcore is older than its header here");
        return -1;
    }
    return 0;
}

#endif
