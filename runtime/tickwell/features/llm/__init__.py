"""Language models: one form of conversation, and its translation for each provider."""
