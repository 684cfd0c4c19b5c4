"""The HTTP API: thin routes over the device's operations."""
