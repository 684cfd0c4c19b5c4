"""What people and agents do with triggers. Every front, and every tool of an agent, comes down to these."""
