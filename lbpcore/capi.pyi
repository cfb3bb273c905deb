"""The native interface. It is for Cython and C, and has nothing for Python to call."""
