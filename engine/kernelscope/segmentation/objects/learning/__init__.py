"""Learning objects from examples, on top of the network."""
