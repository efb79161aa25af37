"""Linear algebra that the models share: orthonormal bases, and stacks of small matrices."""
