"""Durable work."""

def enqueue(program, intent, key = None, at = None):
    """Request work in this run's space, with this run's grants. Gives its id; a repeated key gives the same."""
    return effect("work.enqueue", {"program": program, "intent": intent, "key": key, "at": at})
