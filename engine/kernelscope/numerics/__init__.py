"""Kernel sums, Krylov solvers, Gaussian processes and neighbour search."""
