"""Rulebooks: triggers and the rota as a TOML file."""

from tickwell.features.feature import Feature
from tickwell.features.rulebook import operations

RULEBOOK = Feature(operations=operations.OPERATIONS)
