"""For each operation: from the document to its nodes, its command line and its batch."""
