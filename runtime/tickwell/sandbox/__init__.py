"""Executes Starlark guests in workers that can be killed. It knows nothing of stores or triggers.

A guest is deterministic, so executing it is a pure *step*: given the program, its input and its journal so far, a step
ends with a result, or with the first thing that the journal cannot answer. A step can be repeated, moved to another
worker or killed without harm. Everything here relies on that.
"""
