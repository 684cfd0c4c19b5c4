"""What is due, and starting it."""
