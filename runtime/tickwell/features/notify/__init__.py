"""Sending to push services, and how fast. `tickwell.features.notify.effects` is their effect."""
