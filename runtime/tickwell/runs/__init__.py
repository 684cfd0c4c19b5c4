"""The one run engine. Every effect takes one path: answer from the journal, or check grants → perform → record."""
