"""Writes the file with which the system keeps a device running. Nothing here runs systemctl or launchctl."""
