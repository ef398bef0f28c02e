"""Experiments that compare the ways to sum, and the solvers on them."""
