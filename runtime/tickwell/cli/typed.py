"""The former name of `parsing`. Delete it once `schedule` and `times` import that."""

from tickwell.cli.parsing import JSON, LENGTH, OBJECT, WORD, named_values, zone

__all__ = ["JSON", "LENGTH", "OBJECT", "WORD", "named_values", "zone"]
