"""Keeps the stores of one person's devices alike. Start at `mesh.Mesh`.

`roster` says who belongs, `delta` what a peer lacks, and `envelope` seals it. A `session` exchanges those over one
link, and trusts the link for nothing. `links` keeps a session with each peer, and `direct` carries them in mutual TLS.
"""
