"""Reminders from ICS files and feeds, and appointments for the rota."""
