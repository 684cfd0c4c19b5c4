"""What follows a reminder that has fired: its nags, and the snoozes that its buttons ask for."""
