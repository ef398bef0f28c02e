"""The Objects tab: find, correct and measure every object."""
