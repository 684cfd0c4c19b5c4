"""New mail as events, and what follows them in the background: categories, and the withdrawal of claims."""
