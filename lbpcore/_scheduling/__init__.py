"""Running work on batches of sources, in order, on threads, processes or any executor."""
