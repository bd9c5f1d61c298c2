"""Methods that estimate densities or compare distances."""
