"""Looks after a home as a whole: joining an account, backups, health checks and the system service."""
