"""Sync through a server that stores what it cannot read. Start at `relay.Relay`.

An account has one stream there. Each device's `outbox` appends what the stream lacks, once for everybody, and each
keeps a `place` in it. `beats` pass by the stream. All of those are `notes`, and `wrapping` hides who signed them.
`server` is all that they need of NATS, and only `connection` and `jetstream` import its client.
"""
