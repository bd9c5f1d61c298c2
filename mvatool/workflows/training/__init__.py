"""The steps of `train`, from a job to its models. `templates` reads through them too."""
