"""Reading files: one reader for each format, which gives columns or an array."""
