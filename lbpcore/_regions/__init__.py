"""Regions, passes over stacks, and normalising."""
