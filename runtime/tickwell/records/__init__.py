"""The one door for writes. Every front and every guest comes through it, and says who is calling."""
