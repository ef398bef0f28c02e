"""Any source as a table, and what is done with its rows."""
