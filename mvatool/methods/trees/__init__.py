"""Decision trees: one grower, and the methods that boost, bag, prune and read its trees."""
