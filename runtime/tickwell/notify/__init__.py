"""Sending to push services, and how fast. `tickwell.effects.notify` is their effect."""
