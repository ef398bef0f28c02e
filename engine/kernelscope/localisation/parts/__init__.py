"""The paper's head: feature points say which part of an object they lie on."""
