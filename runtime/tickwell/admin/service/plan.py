"""What a service runs, and what any service manager must say about it. Pure, but for resolving a home's path."""

import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import platformdirs

from tickwell_spaces.errors import BadInput, excerpt

RESTART_S = 5
STOP_S = 15  # A device stops within five.


@dataclass(frozen=True)
class Plan:
    command: list[str]
    environment: dict[str, str]

    def __post_init__(self) -> None:
        for text in (*self.command, *self.environment.values()):
            if any(unicodedata.category(char) in ("Cc", "Cs") for char in text):
                cause = "has a newline, another control character, or bytes that are not UTF-8"
                raise BadInput("service.invalid_path", f"{excerpt(text, 200)} {cause}. Use a path without them.")


class Manager(Protocol):
    """One service, as systemd or launchd knows it."""

    @property
    def file(self) -> Path: ...

    @property
    def links(self) -> list[Path]:
        """Where enabling it leaves links to the file."""

    def render(self, plan: Plan) -> str: ...

    def comment(self, text: str) -> str: ...

    def starting(self, replaced: bool) -> list[str]:
        """The commands that a person runs once the file is written."""

    def stopping(self) -> list[str]:
        """The same, once it is removed."""


def name(home: Path) -> str:
    """Each home has a service of its own, however its path is spelled."""
    if (real := home.resolve()) == platformdirs.user_data_path("tickwell", appauthor=False).resolve():
        return "tickwell"
    words = re.findall(r"[a-z0-9]+", real.name.lower()[:32])
    return "-".join(["tickwell", *words, hashlib.sha256(os.fsencode(real)).hexdigest()[:8]])
