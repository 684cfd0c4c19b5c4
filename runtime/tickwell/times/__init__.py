"""Times as people write and read them. Pure: the present is always an argument."""
