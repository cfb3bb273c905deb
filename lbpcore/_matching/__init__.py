"""Distances between histograms, and between code images."""
