"""The job file: its keys, and reading it."""
