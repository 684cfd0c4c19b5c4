"""Decides through the relay which of several devices starts a run."""
