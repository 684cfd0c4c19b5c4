"""What watches the outside world and produces events: mail, calendars, the desktop."""
