"""Argument checks, types and threads."""
