"""This version's public names, one to a line."""

import inspect
import re
from importlib import resources

import click
import pydantic

from tests.releases.unplugged import Unplugged
from tickwell import embed
from tickwell.api.app import create_app
from tickwell.cli.main import app
from tickwell.device import open_device
from tickwell.features.agent.tools import table
from tickwell.features.registry import OPERATIONS
from tickwell.home import Home
from tickwell.records import programs
from tickwell.sandbox.linker import _GUEST_NAMES

_LIBRARIES = {file.name.removesuffix(".star") for file in resources.files("tickwell_shims").iterdir()}


async def public(scratch):
    async with open_device(Home(scratch / "empty"), options=Unplugged()) as device:
        effects, paths = list(device.effects), create_app(device).openapi()["paths"]
    kinds = {
        "python": (line for name in embed.__all__ for line in _python(f"embed.{name}", getattr(embed, name))),
        "guest": _guest(),
        "effect": effects,
        "route": (f"{method.upper()} {re.sub(r'{[^}]*}', '*', path)}" for path in paths for method in paths[path]),
        "tool": (
            f"{tool.name} {key}" for tool in table.built_in(OPERATIONS) for key in ("", *tool.input["properties"])
        ),
        "command": _command("tickwell", app),
    }
    return sorted({f"{kind} {name}".strip() for kind, names in kinds.items() for name in names})


def _python(name, found):
    """With its parameters, fields or methods."""
    yield name
    if inspect.isfunction(found):
        yield from (f"{name}({each})" for each in inspect.signature(found).parameters if each != "self")
    elif issubclass(found, pydantic.BaseModel):
        yield from (f"{name}.{field}" for field in found.model_fields)
    elif found is embed.Changes:
        yield from (f"{name}.{field}" for field in found._fields)
    elif found is embed.Embedded:
        for method, function in inspect.getmembers(found, inspect.isfunction):
            yield from () if method[0] == "_" else _python(f"{name}.{method}", function)


def _guest():
    yield from (name for name in ("use", *_GUEST_NAMES) if name[0] != "_")
    for spec, found in programs.shipped().items():
        yield spec
        names = re.findall(r"(?m)^(?:def )?([A-Za-z]\w*)(?:\(| =)", found.source)
        is_library = spec.removeprefix("agent:") in _LIBRARIES
        yield from (f"{spec} {name}" for name in names if is_library or name == "main")


def _command(name, command):
    yield name
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            yield from (f"{name} {flag}" for flag in option.opts + option.secondary_opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", inner)
