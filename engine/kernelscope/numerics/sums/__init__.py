"""Kernel sums: v_i = sum_j k(x_i, y_j) q_j, with a guaranteed error."""
