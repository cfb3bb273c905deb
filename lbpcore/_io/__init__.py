"""From bytes to pixels, a file for each family of formats; and our own archives."""
