"""One encrypted file of a running device, which a recovery phrase brings back as a new device."""
