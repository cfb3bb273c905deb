"""Maps of where each class lies in an image."""
