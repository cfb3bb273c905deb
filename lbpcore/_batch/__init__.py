"""From many sources to rows: order, progress, feature files and resuming."""
