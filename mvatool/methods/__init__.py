"""One file per method: its options and its fit. `compose/registry.py` lists them."""
