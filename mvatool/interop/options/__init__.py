"""TMVA's option strings, as the options of our methods."""
