"""Sync through a server that stores what it cannot read."""
