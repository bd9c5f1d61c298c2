"""Figures of merit, as records. Nothing here draws or prints."""
