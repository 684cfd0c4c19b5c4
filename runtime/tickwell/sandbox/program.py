"""A program as a worker needs it: its source, and the source behind each `use()`. Nothing here parses Starlark."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property

import msgpack

SHIPPED = "agent:"

_LITERAL_USE = re.compile(r"""\buse\(\s*["']([\w:@.-]{1,100})["']\s*\)""")


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    @cached_property
    def literal_uses(self) -> list[str]:
        """The specs that seem to be passed to `use()`, for linking ahead. A spec that it misses costs one more step."""
        return list(dict.fromkeys(_LITERAL_USE.findall(self.text)))


@dataclass(frozen=True)
class Program:
    entry: str
    sources: dict[str, Source]
    uses: dict[str, dict[str, tuple[bool, str]]] = field(default_factory=dict)
    """For each module and spec: (True, the module that it names), or (False, why there is none)."""

    @cached_property
    def plan(self) -> bytes:
        """The program in packed form, with a digest in place of each source's text."""
        packed: bytes = msgpack.packb((self.entry, {name: s.digest for name, s in self.sources.items()}, self.uses))
        return packed

    @staticmethod
    def digests(plan: bytes) -> list[str]:
        return list(msgpack.unpackb(plan)[1].values())

    @classmethod
    def from_plan(cls, plan: bytes, texts: dict[str, str]) -> "Program":
        entry, digests, uses = msgpack.unpackb(plan, use_list=False)
        return cls(entry, {name: Source(name, texts[digest]) for name, digest in digests.items()}, uses)
