"""What the native interface and numba stand on."""
