"""Who is calling, and what they may ever do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import AfterValidator, Field

from tickwell_spaces.errors import Denied, excerpt
from tickwell_spaces.values import Fields, Json

Autonomy: TypeAlias = Literal["manual", "confirm", "autonomous"]
_AUTONOMY_ORDER = ("manual", "confirm", "autonomous")

EVERYTHING = "*"
"""The person's own grant. No request can name it."""

MODELS = "llm"

_GRANT = re.compile(
    r"space:[0-9a-f]{32}|http:[^\s/*]{1,260}|(?:secret|command):[\w.-]{1,64}|notify|llm|effect:[\w.-]{1,64}"
    r"|mail(?::[^\s@]{1,64}@[^\s@]{1,255})?"
)


def _grant(text: str) -> str:
    if not _GRANT.fullmatch(grant := text.strip().lower()):
        raise ValueError(
            f"{excerpt(text)} is not a grant; write one like space:ID, http:HOST, secret:NAME or command:NAME"
        )
    return grant


Grants: TypeAlias = Annotated[list[Annotated[str, AfterValidator(_grant)]], Field(max_length=100)]


class Lineage(NamedTuple):
    """Where a piece of automation comes from."""

    depth: int
    chain: str
    path: tuple[str, ...]

    @classmethod
    def of(cls, origin: Json, trigger: str) -> "Lineage":
        """For a run of this trigger that a record with this origin brings about."""
        fields: dict[str, Any] = origin if isinstance(origin, dict) else {}
        return cls(fields.get("depth", 0), fields.get("chain", trigger), tuple(fields.get("path", ())))


@dataclass(frozen=True)
class Caller:
    kind: Literal["person", "tokenless", "mcp", "run", "source"]
    grants: frozenset[str] = frozenset()
    """Beyond the default ones: time, randomness, and the records and chats of `space`."""
    autonomy: Autonomy = "autonomous"
    space: str | None = None
    depth: int = 0
    """How many runs stand between a person and this caller."""
    run: str | None = None
    trigger: str | None = None
    """Set for a run that a trigger started, which is *automation*."""
    chain: str | None = None
    """The trigger that a person wrote, from which this automation descends."""
    path: tuple[str, ...] = ()
    """The event triggers on the way from there, in order."""

    @property
    def origin(self) -> Fields:
        origin: Fields = {"kind": self.kind, "depth": self.depth, "run": self.run}
        origin |= {"trigger": self.trigger, "chain": self.chain, "path": [*self.path] or None}
        return {name: value for name, value in origin.items() if value is not None}

    @property
    def has_everything(self) -> bool:
        """A person, or a run with their approval."""
        return EVERYTHING in self.grants

    def approved(self) -> "Caller":
        """For one effect that a person has seen and approved. Automation gains no grant by that."""
        return replace(self, autonomy="autonomous", grants=self.grants if self.trigger is not None else PERSON.grants)

    def require(self, grants: Iterable[str], what: str) -> None:
        if missing := lacking(self.grants, grants):
            raise denied(f"{what} needs the grant {missing[0]}, which this caller does not have.")

    def require_space(self, space: str) -> None:
        if space != self.space:
            self.require([f"space:{space[:64]}"], "Using another space")

    def require_autonomy(self, autonomy: Autonomy, what: str) -> None:
        if _AUTONOMY_ORDER.index(autonomy) > _AUTONOMY_ORDER.index(self.autonomy):
            raise denied(f"{what} needs autonomy {autonomy}, and this caller has {self.autonomy}.")


PERSON = Caller("person", frozenset([EVERYTHING]))


def lacking(held: Iterable[str], wanted: Iterable[str]) -> list[str]:
    held = frozenset(held)
    return [] if EVERYTHING in held else sorted(frozenset(wanted) - held)


def denied(message: str) -> Denied:
    return Denied("capability_denied", message)
