"""Trained models: the predictors that they are made of, and the weight file that holds them."""
