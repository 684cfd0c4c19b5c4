"""The file that has the system keep a device running. Nothing here runs systemctl or launchctl."""
