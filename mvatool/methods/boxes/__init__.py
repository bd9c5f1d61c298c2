"""Rectangular cuts: the space of boxes, the searches, and the cut strings."""
