"""Parses what is typed as an argument or after a flag. A refusal names the flag."""

import json
from collections.abc import Callable, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any

import click

from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

_SWITCH = dict.fromkeys(("on", "true", "yes"), True) | dict.fromkeys(("off", "false", "no"), False)


class _ParsedType(click.ParamType[Any, str]):
    def __init__(self, name: str, read: Callable[[str], object]) -> None:
        self.name, self._read = name, read

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        assert param
        try:
            return self._read(value)
        except BadInput as refusal:
            raise BadInput(refusal.code, f"{param.opts[0]}: {refusal.message}") from None


def zone(name: str | None) -> tzinfo:
    return zones.zone(name or zones.local_name())


def seconds(text: str) -> float:
    """Parses a length of time into seconds. A bare number is seconds."""
    from tickwell.times import durations

    return durations.seconds(text + "s" * text.strip().isdigit())


def switch(name: str, text: str) -> bool:
    """Parses on or off, and their synonyms."""
    if (word := text.strip().lower()) not in _SWITCH:
        raise BadInput("request.invalid", f"{name} is on or off, not {excerpt(text)}.")
    return _SWITCH[word]


def named_values(flag: str, pairs: Sequence[str], whole: dict[str, object] | None = None) -> dict[str, object] | None:
    """Returns the NAME=VALUE pairs merged with the JSON object `whole`, or None if both are empty."""
    found = dict(whole or {})
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (equals and (name := name.strip())):
            raise BadInput("request.invalid", f"{flag} takes NAME=VALUE, such as host=nas, not {excerpt(pair)}.")
        if name in found:
            raise BadInput("request.invalid", f"{excerpt(name)} is given two values. Give one.")
        found[name] = value
    return found or None


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput("json.invalid", f"""give JSON, such as '{{"n": 1}}'. {error}.""") from None


def _parse_object(text: str) -> object:
    if not isinstance(found := _parse_json(text), dict):
        raise BadInput("json.invalid", """give a JSON object, such as '{"n": 1}'.""")
    return found


class _NonEmptyPath(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not str(value).strip():  # An unset shell variable must not come to mean the current folder.
            self.fail("the path is empty.", param, ctx)
        return super().convert(value, param, ctx)


PATH = _NonEmptyPath(path_type=Path, readable=False)  # Click's own error would print a path that may be a secret.
LENGTH = _ParsedType("length", seconds)
JSON = _ParsedType("json", _parse_json)
OBJECT = _ParsedType("json", _parse_object)
WORD = _ParsedType("word", lambda text: text.strip().lower())
