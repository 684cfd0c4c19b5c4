"""A few values that a trigger keeps from one run to the next."""

def get(key, default = None):
    value = effect("state.get", {"key": key})
    return default if value == None else value

def set(key, value):
    """None removes the key."""
    effect("state.set", {"key": key, "value": value})

def changed(key, value):
    """Save the value, and say whether it differs from the one saved before. A first value does."""
    return effect("state.changed", {"key": key, "value": value})
