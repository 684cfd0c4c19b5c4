"""The guest's library, in Starlark."""
