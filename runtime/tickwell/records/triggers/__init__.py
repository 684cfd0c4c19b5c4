"""A trigger's record: what people write, what the runtime keeps beside it, and how the two read."""
