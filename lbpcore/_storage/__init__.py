"""Our own files: their kinds and format versions, and putting one in place once it is whole."""
