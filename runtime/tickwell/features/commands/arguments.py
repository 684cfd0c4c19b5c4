"""A command's typed arguments, and how a value becomes a word of its argv."""

import math
import re
from typing import Any, Literal, Self

from pydantic import ConfigDict, model_validator

from tickwell import limits
from tickwell_spaces import regexes
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.models import Model

_TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,), "choice": (str,)}
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?")


class Table(Model):
    """Part of a TOML file, whose keys are snake_case."""

    model_config = ConfigDict(alias_generator=None)


class Argument(Table):
    type: Literal["string", "integer", "number", "boolean", "choice"] = "string"
    default: Any = None
    """Without one, the argument is required."""
    pattern: str | None = None
    choices: list[str] | None = None
    flag: str | None = None
    """A boolean's word when it is true. When it is false there is then no word."""
    allow_dash: bool = False

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for key, kind in (("pattern", "string"), ("choices", "choice"), ("flag", "boolean")):
            if getattr(self, key) is not None and self.type != kind:
                raise ValueError(f'{key} goes with type = "{kind}"')
        if self.type == "choice" and not self.choices:
            raise ValueError("a choice needs a list of choices")
        if self.pattern is not None:
            _matches(self.pattern, "")
        if self.default is not None and (fault := self.fault(self.default)):
            raise ValueError(f"its default {fault}")
        return self

    def read(self, name: str, given: object) -> object:
        """None stands for the default. Text that spells a number or a boolean is one, since templates give text."""
        value = self.default if given is None else given
        if isinstance(value, str):
            word = value.strip().lower()
            if self.type == "boolean":
                value = _TRUTH.get(word, value)
            elif self.type in ("integer", "number") and _INTEGER.fullmatch(word):
                value = int(word)
            elif self.type == "number" and _NUMBER.fullmatch(word):
                value = float(word)
        if fault := "is required" if value is None else self.fault(value):
            raise BadInput("command.invalid_args", f"The argument {name} {fault}.")
        return value

    def fault(self, value: object) -> str | None:
        """What is wrong with this value, as the rest of a sentence."""
        if self.choices and value not in self.choices:
            return f"must be one of {', '.join(self.choices)}"
        if type(value) not in _TYPES[self.type] or (isinstance(value, float) and not math.isfinite(value)):
            return f"must be of type {self.type}"
        if "\0" in (word := str(value)):
            return "cannot hold a NUL character"
        if len(word.encode()) > limits.command_argument_bytes_max:
            return f"is over {limits.command_argument_bytes_max:,} bytes"
        if word.startswith("-") and not (self.allow_dash or self.choices):
            return 'starts with "-" and could pass for an option, which needs allow_dash = true in its declaration'
        if self.pattern is not None and not _matches(self.pattern, word):
            return f"must match {excerpt(self.pattern)}"
        return None

    def words(self, value: object) -> list[str]:
        if self.flag is not None:
            return [self.flag] if value else []
        return [str(value).lower() if isinstance(value, bool) else str(value)]


def _matches(pattern: str, text: str) -> bool:
    try:
        return regexes.compiled(pattern).fullmatch(text) is not None
    except regexes.BadPattern:
        raise ValueError(f"{excerpt(pattern)} is not an RE2 pattern") from None
