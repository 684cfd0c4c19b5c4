"""The command that runs a program, a command, a prompt or a manual trigger on a schedule."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from tickwell.cli import options, output, typed
from tickwell.cli.client import Client
from tickwell.cli.scheduling import read_back
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, excerpt

_COUNT = click.IntRange(min=1)

_job = options.together(
    click.argument("program", required=False, help="A deployed program, such as backup@v1."),
    click.option("--command", metavar="NAME", help="Instead of a program: a command in commands.toml."),
    click.option("--prompt", help="Instead of a program: ask the model."),
    click.option("--start", metavar="ID", help="Instead of a program: a manual trigger."),
    click.option("--args", type=typed.JSON, help="For the program's main, the command, or the manual trigger."),
    click.option("--rules", help="Standing instructions for the prompt."),
    click.option(
        "--tool", "tools", multiple=True, metavar="NAME", help="Allow the prompt only this tool. May be repeated."
    ),
    click.option("--model", metavar="NAME", help="The prompt's model."),
    options.grants,
)
_terms = options.together(
    click.option("--id", metavar="ID", help="Its id. One that exists is replaced."),
    click.option("--name", help="What to call it."),
    click.option(
        "--autonomy", type=typed.WORD, metavar="confirm|autonomous", help="Whether you are asked before a change."
    ),
    click.option("--catch-up", is_flag=True, help="Run once for fires that were missed."),
    click.option("--window", "catch_up_window_s", type=typed.LENGTH, help="How late a catch-up may be."),
    click.option("--grace", "grace_s", type=typed.LENGTH, help="How late a fire may start."),
    click.option("--jitter", "jitter_s", type=typed.LENGTH, help="Delay each fire by up to this."),
    click.option("--overlap", type=typed.WORD, metavar="skip|queue|allow", help="While a run is under way."),
    click.option("--ignore-rota", is_flag=True, help="Fire outside working hours too."),
    click.option("--until", metavar="WHEN", help="Fire no later than this."),
    click.option("--max-runs", type=_COUNT, metavar="N", help="Finish after this many runs."),
    options.on,
    options.failover,
)


@click.command()
@click.argument("when", help='"every weekday at 7:30", "0 9 * * 1", 15m, one time, or manual.')
@_job
@_terms
@click.option("--attempts", type=_COUNT, metavar="N", help="Try a failing run this often in all.")
@click.option("--timeout", "timeout_s", type=typed.LENGTH, help="Each run's deadline.")
@click.option(
    "--default", multiple=True, metavar="NAME=VALUE", help="For a manual trigger's {{ NAME }}. May be repeated."
)
@click.option("--defaults", type=typed.OBJECT, help="Defaults that are not text.")
@options.tz
@options.as_json
@options.in_space
def schedule(
    client: Client,
    command: str | None,
    attempts: int | None,
    timeout_s: float | None,
    default: Sequence[str],
    tz: str | None,
    as_json: bool,
    **named: Any,
) -> None:
    """Run a program, a command or a prompt on a schedule. The next times are read back."""
    body = {_camel(name): value for name, value in named.items() if _is_given(name, value)}
    _check_job(body, command)
    if command is not None:
        body["program"], body["grants"] = "agent:command@v1", [*named["grants"], f"command:{command}"]
        body["args"] = {"name": command} | ({"args": body["args"]} if "args" in body else {})
    if "tools" in body:
        _check_tools(client, body["tools"], named["grants"])
    body["defaults"] = typed.named_values("--default", default, named["defaults"])
    if body["defaults"] and named["when"].strip().lower() != "manual":
        raise click.UsageError("--default and --defaults go with `tickwell schedule manual`.")
    body["catchUp"] = named["catch_up"] or "catchUpWindowS" in body or None
    body["retry"] = attempts and {"attempts": attempts}
    body["limits"] = None if timeout_s is None else {"timeoutS": timeout_s}
    reply = client.in_space("schedules", body | {"tz": tz or zones.local_name()})
    manual = "Saved {id}. It runs when it is started, as by `tickwell run-now`."
    read_back(reply, manual if reply["at"] is None else "Scheduled {id} for {local}.", as_json)
    if command is not None and not as_json:
        output.say(f"Each device that may fire it must declare {command}. `tickwell commands` there checks that.")


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def _is_given(name: str, value: object) -> bool:
    return value is not None and value != () and (value is not False or name == "args")


def _check_job(body: dict[str, Any], command: str | None) -> None:
    if len(body.keys() & {"program", "prompt", "start"}) + (command is not None) != 1:
        raise click.UsageError("Give one of PROGRAM, --command, --prompt and --start.")
    if "prompt" not in body and body.keys() & {"rules", "tools", "model"}:
        raise click.UsageError("--rules, --tool and --model go with --prompt.")
    if "prompt" in body and "args" in body:
        raise click.UsageError("--args does not go with --prompt.")
    if command is not None and not re.fullmatch(r"[^\s/]+", command):
        advice = "Declare it in the file that `tickwell commands` names."
        raise BadInput("command.unknown", f"--command takes a declared command's name, not a path or a line. {advice}")
    if "@" not in (program := body.get("program", "@")) and (file := Path(program)).suffix:
        advice = f"Run `tickwell deploy {program}`, then schedule {file.stem}@v1."
        raise BadInput("program.not_found", f"A schedule runs a deployed program, not a file. {advice}")


def _check_tools(client: Client, tools: Sequence[str], grants: Sequence[str]) -> None:
    """Otherwise a misspelt one would come out only when the prompt runs."""
    from tickwell.features.agent.tools import table
    from tickwell.records import datasets

    programs = [each["id"] for each in client.query(datasets.PROGRAMS)["records"] if "tool" in each]
    commands = [name for kind, _, name in (g.strip().lower().partition(":") for g in grants) if kind == "command"]
    known = [*(name for name, tool in table.TOOLS.items() if not tool.configures), *programs, *commands]
    aliases = [*(spec.replace("@", "_") for spec in programs), *map(table.command_tool, commands)]
    for name in tools:
        if name.strip().lower() not in known + aliases:
            raise BadInput(
                "tool.unknown", f"--tool: there is no tool {excerpt(name)}. Choose from: {', '.join(known)}."
            )
