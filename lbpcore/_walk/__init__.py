"""The one walk over an image, and the operators that it calls."""
