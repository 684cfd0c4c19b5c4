"""Lets a person at a terminal answer a question about a time, in one step."""

import sys
from collections.abc import Callable
from typing import TypeVar

import click

from tickwell.cli import output
from tickwell_spaces.errors import Refusal

T = TypeVar("T")


def can_ask(as_json: bool) -> bool:
    return not as_json and sys.stdin.isatty() and sys.stderr.isatty()


def answered(attempt: Callable[[str], T], when: str, as_json: bool) -> T:
    """Returns `attempt(when)`. If that is a question, a person is asked it, and a script gets it as the refusal."""
    while True:
        try:
            return attempt(when)
        except Refusal as refusal:
            choices = (refusal.details or {}).get("choices")
            if not isinstance(choices, list) or not can_ask(as_json):
                raise
            output.warn(str((refusal.details or {})["cause"]))
            for number, choice in enumerate(choices, 1):
                output.warn(f"  {number}. {choice}")
            reply = ask("Type a number, or another time")
            when = {str(number): choice for number, choice in enumerate(choices, 1)}.get(reply.rstrip("."), reply)


def ask(prompt: str) -> str:
    return str(click.prompt(prompt, err=True)).strip()
