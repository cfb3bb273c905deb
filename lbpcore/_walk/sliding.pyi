# Only Cython modules use it.
