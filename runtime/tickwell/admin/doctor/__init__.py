"""Checks of a device's health. Each topic has a module, and `examining` puts them together."""
