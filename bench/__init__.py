"""Benchmarks. Each figure is taken beside a peer, or against a stated target, in one run: `make bench`."""
