"""Compiled loops over plain arrays. They do not check bounds: their callers must."""
