"""Durable work: requests that settle exactly once, on the run engine."""
