"""A model as one thing that needs only NumPy."""
