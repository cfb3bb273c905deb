"""From sources to rows of features."""
