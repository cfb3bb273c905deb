"""The file formats, with a module for each family. `format_table` lists them."""
