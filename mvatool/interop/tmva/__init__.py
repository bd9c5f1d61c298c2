"""Read TMVA's weight files."""
