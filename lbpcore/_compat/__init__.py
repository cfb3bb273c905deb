"""scikit-image's functions."""
