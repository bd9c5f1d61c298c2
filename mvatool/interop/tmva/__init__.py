"""TMVA's weight files, read and written, and its option strings."""
