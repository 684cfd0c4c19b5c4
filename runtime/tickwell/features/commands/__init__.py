"""The host commands that a device's owner declares, and the effect that starts one."""
