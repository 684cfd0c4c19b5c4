"""Checks of a device's health. Each topic has a module, and `runner` puts them together."""
