"""Finds the pieces of a time in English words, and gathers what they say. It knows nothing of the present."""
