"""Krylov solvers. Each sees only a LinearOperator and yields its steps."""
