"""From a few marked rows to all the others: classes, rankings and groups."""
