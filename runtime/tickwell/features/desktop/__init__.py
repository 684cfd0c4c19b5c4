"""What a desktop shows: its notifications, and whether its screen is locked."""
