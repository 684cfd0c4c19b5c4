"""Finds what is due, and starts it."""
