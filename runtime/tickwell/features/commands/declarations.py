"""`commands.toml`: all that a device will ever start. It is read at each use, and nothing in tickwell writes it."""

import os
import re
import stat
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from tickwell import limits
from tickwell.features.commands.arguments import Argument, Table
from tickwell_spaces.errors import BadInput, Denied, NotFound, excerpt

NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,63}")
_PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class Command(Table):
    argv: Annotated[list[_Text], Field(min_length=1)]
    args: dict[str, Argument] = {}
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], _Text] = {}
    cwd: _Text = "~"
    timeout_s: Annotated[float, Field(gt=0, le=limits.command_seconds_max)] = limits.command_seconds_default

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if _PLACEHOLDER.fullmatch(self.argv[0]):
            raise ValueError("the first word of argv is the program, and cannot be a placeholder")
        if not self.folder.is_absolute():
            raise ValueError("cwd must be a full path, or start with ~")
        unused = set(self.args)
        for word in self.argv:
            if whole := _PLACEHOLDER.fullmatch(word):
                if whole[1] not in self.args:
                    raise ValueError(f"argv has {word}, so declare args.{whole[1]}")
                unused.discard(whole[1])
            elif self.args.keys() & _PLACEHOLDER.findall(word):
                raise ValueError(f"{excerpt(word)} has a placeholder inside it; make that a word of its own")
        if unused:
            raise ValueError(f"args.{min(unused)} is never used; put {{{min(unused)}}} in argv")
        return self

    @property
    def folder(self) -> Path:
        return Path(os.path.expanduser(self.cwd))  # noqa: PTH111 - Path's own raises for an unknown user.

    def words(self, given: Mapping[str, object]) -> list[str]:
        """The argv for these arguments. None stands for the default."""
        if unknown := given.keys() - self.args.keys():
            message = f"There is no argument {excerpt(min(unknown))}. Declared: {', '.join(self.args) or 'none'}."
            raise BadInput("command.invalid_args", message)
        filled = {f"{{{name}}}": each.words(each.read(name, given.get(name))) for name, each in self.args.items()}
        return [word for written in self.argv for word in filled.get(written, [written])]


def find(file: Path, name: str) -> Command:
    if name not in (tables := read(file)):
        message = f"This device declares no command {excerpt(name)}. Add it to {file.name}; see `tickwell commands`."
        raise NotFound("command.unknown", message)
    return parse(name, tables[name])


def parse(name: str, table: object) -> Command:
    """Each is parsed apart, so that a wrong one blocks no other."""
    if not NAME.fullmatch(name):
        message = f"{excerpt(name)} cannot name a command. Use lower-case letters, digits, dots, dashes or underscores."
        raise BadInput("command.misdeclared", message)
    try:
        return Command.parse(table)
    except BadInput as refusal:
        raise BadInput("command.misdeclared", f"Mend the declaration of {name}: {refusal.message}") from None


def read(file: Path) -> dict[str, object]:
    """The file's tables by name, unparsed. No file declares nothing."""
    try:
        with open(file, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as opened:
            found = os.fstat(opened.fileno())
            if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH) or found.st_uid not in (0, os.geteuid()):
                advice = "Check what it says, make it your own, and `chmod 600` it."
                raise Denied("command.unsafe_file", f"Others can write {file.name}, so it is not believed. {advice}")
            return tomllib.loads(opened.read().decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadInput("command.misdeclared", f"{file.name} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise BadInput("command.misdeclared", f"{file.name} is not TOML: {error}. Mend it.") from None
