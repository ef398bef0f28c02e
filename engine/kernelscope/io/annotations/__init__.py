"""Reading other tools' boxes, masks and outlines."""
