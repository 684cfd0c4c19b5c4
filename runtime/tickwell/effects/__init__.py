"""The host side of each family of effects. Each module's `effects()` gives its own, by name."""
