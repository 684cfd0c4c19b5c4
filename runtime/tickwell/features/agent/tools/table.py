"""Every tool, and which of them a caller is offered."""

import contextlib
import re
from pathlib import Path
from typing import Any, NamedTuple

from tickwell.features.agent.tools import automating, changing, programs, reading, setting
from tickwell.features.agent.tools.tool import Reading, Tool, Writing, schema
from tickwell.features.commands import declarations
from tickwell.records import programs as deployed
from tickwell.records.authority import Caller
from tickwell_spaces import ids
from tickwell_spaces.errors import Refusal
from tickwell_spaces.snapshot import Snapshot

TOOLS: dict[str, Tool] = {**setting.TOOLS, **changing.TOOLS, **reading.TOOLS, **programs.TOOLS, **automating.TOOLS}

_NAME_CHARS_MAX = 64  # What model providers allow.


class Offer(NamedTuple):
    name: str
    description: str
    input: dict[str, Any]
    read_only: bool = False
    destructive: bool = False
    program: str | None = None
    """Set if it is a program, which runs as an action. The others are the effects `tool.NAME`."""
    command: str | None = None

    def shown(self) -> dict[str, Any]:
        head = {"name": self.name, "description": self.description, "input": self.input}
        return head | {"readOnly": self.read_only, "destructive": self.destructive}


def built_in() -> list[Offer]:
    return [
        Offer(name, t.description, schema(t.input), isinstance(t, Reading), isinstance(t, Writing) and t.destructive)
        for name, t in TOOLS.items()
    ]


def offers(snapshot: Snapshot, caller: Caller, space: str) -> list[Offer]:
    found = [offer for offer in built_in() if caller.trigger is None or not TOOLS[offer.name].configures]
    takes = {"type": "object", "additionalProperties": True}
    for spec, description in deployed.tools(snapshot, space).items():
        found.append(Offer(_name(spec.replace("@", "_")), description or f"Run {spec}.", takes, program=spec))
    return found


def command_offers(caller: Caller, file: Path) -> list[Offer]:
    """Those that this device declares, and the caller has the grant for."""
    found = []
    for name in sorted(grant.removeprefix("command:") for grant in caller.grants if grant.startswith("command:")):
        with contextlib.suppress(Refusal):
            arguments = declarations.find(file, name).args
            kinds = {key: {"enum": a.choices} if a.choices else {"type": a.type} for key, a in arguments.items()}
            required = [key for key, argument in arguments.items() if argument.default is None]
            takes = {"type": "object", "properties": kinds, "required": required}
            found.append(Offer(command_tool(name), f"Run the command {name} on this device.", takes, command=name))
    return found


def command_tool(name: str) -> str:
    return _name(f"command_{name}")


def _name(name: str) -> str:
    if re.fullmatch(rf"[\w-]{{1,{_NAME_CHARS_MAX}}}", name):
        return name
    return f"{name.replace('.', '_')[: _NAME_CHARS_MAX - 7]}-{ids.derive(name)[:6]}"
