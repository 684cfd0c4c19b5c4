"""The host commands that a device's owner declares, and starting them. `tickwell.effects.command` is their effect."""
