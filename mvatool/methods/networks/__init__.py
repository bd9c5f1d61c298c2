"""Neural networks: one forward and backward pass, minimised or sampled."""
