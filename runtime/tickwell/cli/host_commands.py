"""The command that lists and checks a home's declared commands. It needs no device, and starts nothing."""

from pathlib import Path
from typing import Any

import click

from tickwell.cli import options, output
from tickwell.home import Home
from tickwell_spaces.errors import Refusal


@click.command("commands")
@options.as_json
@options.home
def list_commands(as_json: bool, home: Path | None) -> None:
    """List and check the host commands that programs may start on this device."""
    from tickwell.features.commands import declarations

    file = Home(home).commands_file
    rows = [_check_declaration(name, table) for name, table in declarations.read(file).items()]
    if as_json:
        output.dump({"file": str(file), "commands": rows})
    elif rows:
        cells = [(r["name"], "error" if r["problem"] else "ok", r["problem"] or " ".join(r["argv"])) for r in rows]
        output.table(("NAME", "STATUS", "COMMAND"), cells)
    else:
        output.say(f"No commands are declared. They go in {file}.")
    if wrong := sum(row["problem"] is not None for row in rows):
        raise Refusal("command.misdeclared", f"{output.counted(wrong, 'command')} cannot run. Mend {file}.")


def _check_declaration(name: str, table: object) -> dict[str, Any]:
    """Returns a command's row for the listing, with any problem. Leaves out `env`, which may hold secrets."""
    from tickwell.features.commands import declarations, process

    try:
        process.locate(command := declarations.parse(name, table))
    except Refusal as refusal:
        return {"name": name, "problem": refusal.message}
    args = {key: argument.model_dump(exclude_none=True) for key, argument in command.args.items()}
    return {"name": name, "problem": None, "argv": command.argv, "args": args}
