"""Shipped guest programs, reached as `agent:name@vN`."""
