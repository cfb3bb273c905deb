"""From many sources to rows of features: order, workers, resuming and feature files."""
