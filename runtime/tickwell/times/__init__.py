"""Parses and formats times as people write them. Nothing here reads the clock: the present is always an argument."""
