"""What users give as images: checking it, drawing batches from it, and opening each source."""
