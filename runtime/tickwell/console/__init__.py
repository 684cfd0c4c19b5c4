"""The console's page, scripts and styles, served as they are."""
