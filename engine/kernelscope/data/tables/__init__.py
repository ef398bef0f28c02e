"""Tables: their columns, the roles of those, and the way from cells to features."""
