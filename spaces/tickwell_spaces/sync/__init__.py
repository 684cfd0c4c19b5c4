"""Keeps the stores of one person's devices alike. Start at `mesh.Mesh`.

`roster` says who belongs, `delta` what a peer lacks, and `envelope` seals it. A `session` exchanges those over one
link, and trusts the link for nothing. `direct` makes links out of mutual TLS.
"""
