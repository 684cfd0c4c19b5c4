"""What people and agents do with a running device, beyond one transaction. Every front shares these."""
