"""Reading images from files and arrays, with a module for each format; and our own archives."""
