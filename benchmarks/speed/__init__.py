"""The pixel graph's eigenvalues, and commands as whole processes."""
