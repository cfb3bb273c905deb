"""TIFF, and the slide, microscope and satellite formats that are built on it."""
