"""All that a caller can do to the core. Each module ends with its `OPERATIONS`, and `registry` lists them."""
