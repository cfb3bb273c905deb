"""What `lbpcore.numba` is built on."""
