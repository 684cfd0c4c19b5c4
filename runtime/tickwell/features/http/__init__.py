"""Requests to other machines: where they may go, what they carry, and what a guest sees of the reply."""
