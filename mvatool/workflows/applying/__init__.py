"""The parts of `mvatool apply`."""
