"""Finding objects: a Gaussian process scores feature points, and boxes are fitted to them."""
