"""Images that are read and written as the work goes, tile by tile, and never held whole."""
