"""The device key at rest: its file, and the keyring or passphrase that may protect it."""
