"""Splits a sentence, such as "remind me to call mum tomorrow", into its time and its text."""
