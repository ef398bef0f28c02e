"""Reading other tools' boxes."""
