"""A file for each descriptor, and what they share."""
