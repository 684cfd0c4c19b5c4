"""The command line: a thin client of a running device's API. Heavy imports wait until a command needs them."""
