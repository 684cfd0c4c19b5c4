"""Commands for programs and their runs."""

import re
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated, Any

import typer

from tickwell import limits
from tickwell.cli import files, options, output
from tickwell.cli.client import Client, segment
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, Refusal

commands = typer.Typer()

_RUNS = ("agent_trigger_runs", "agent_runs")

Reference = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a trigger's id for its last run.")]


@commands.command()
def run(
    program: Annotated[
        str, typer.Argument(metavar="PROGRAM", help="A file, a program such as backup@v1, or - for standard input.")
    ],
    args: Annotated[str, typer.Option(metavar="JSON", help="What main is given.")] = "{}",
    grant: Annotated[list[str] | None, typer.Option(help="A grant beyond the defaults. May be repeated.")] = None,
    timeout: Annotated[str | None, typer.Option(metavar="LENGTH", help="The deadline, such as 5m.")] = None,
    wait: Annotated[bool, typer.Option(help="Wait for the run to end, through any sleep.")] = True,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Run a program now, and print its output and value. A file is given `space` and `chat_id`."""
    client = Client(home, space)
    body = {
        "space": client.env["space"],
        "args": options.json_value("--args", args),
        "grants": grant or [],
        "wait": wait,
    }
    if re.fullmatch(r"[^/]+@[vV][0-9]+", program):
        body["program"] = program
    elif re.fullmatch(r"\w[\w-]*", program) and not Path(program).exists():
        raise BadInput("program.not_found", f"There is no file {program}. For a deployed program, write {program}@v1.")
    else:
        filename = "script.star" if program == "-" else re.sub(r"[@:<\x00-\x1f]", "_", Path(program).name)[-100:]
        names = {"space": client.env["space"], "chat_id": client.env["chat"]}
        body |= {"source": _source(program), "filename": filename, "globals": names}
    if timeout:
        body["limits"] = {"timeoutS": options.seconds(timeout)}
    outcome = client.call("POST", "/v1/run", body)
    if as_json:
        output.dump(outcome)
    else:
        if outcome["output"]:
            output.say(outcome["output"].removesuffix("\n"))
        if outcome["value"] is not None:
            output.dump(outcome["value"])
        if outcome["status"] == "awaiting_human":
            output.say("The run waits for your answer. See: tickwell approvals")
        if outcome["status"] in ("running", "sleeping"):
            output.say(f"Still {outcome['status']}. See: tickwell trace {outcome['traceRef']}")
    if outcome["error"]:
        raise Refusal("run.failed", outcome["error"])


@commands.command()
def deploy(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A Starlark file, or - for standard input.")],
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Such as backup@v1. Default: the file's name, at v1.")
    ] = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Store a program in the space. It is live on its next use."""
    if file == "-" and not name:
        raise BadInput("program.invalid_name", "Standard input has no name. Give one: tickwell deploy - backup@v1")
    name = name or re.sub(r"\.(star|py|bzl)$", "", Path(file).name, flags=re.I)
    path = f"programs/{segment(name if '@' in name else name + '@v1')}"
    reply = Client(home, space).in_space(path, {"source": _source(file)}, "PUT")
    if as_json:
        output.dump(reply)
    else:
        output.say(f"Deployed {reply['name']}.")


@commands.command()
def runs(
    trigger_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Only this trigger's runs.")] = None,
    limit: options.Count = 20,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """List runs, newest first."""
    client, wanted = Client(home, space), {"triggerId": trigger_id} if trigger_id else {}
    pages = [client.query(name, filter=wanted, sort=["-ts"], limit=limit) for name in _RUNS]
    found = sorted((run for page in pages for run in page["records"]), key=lambda run: -run["ts"])[:limit]
    if trigger_id and not found:
        client.trigger(trigger_id)
    if as_json:
        output.dump({"runs": found})
    elif not found:
        output.say("No runs yet.")
    else:
        zone = options.zone(tz)
        rows = [
            (run["traceRef"], run["status"], zones.spoken(run["ts"], zone), _starter(run), _summary(run))
            for run in found
        ]
        output.table(("RUN", "STATUS", "STARTED", "BY", "WHAT"), rows)


@commands.command()
def trace(
    reference: Reference,
    tz: options.Zone = None,
    space: options.Space = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Show a run's journal: each effect, with its input and its answer."""
    client = Client(home, space)
    found = client.call("GET", _path(client, reference))
    if as_json:
        output.dump(found)
        return
    zone, usage = options.zone(tz), None
    for dataset in _RUNS:
        for record in client.query(dataset, filter={"id": found["traceRef"]})["records"]:
            usage = record.get("usage")
    output.pairs(
        [
            ("run", found["traceRef"]),
            ("status", found["status"]),
            ("progress", found["progress"] and _progress(found["progress"])),
            ("trigger", found["triggerId"]),
            ("program", found["program"]),
            ("args", found["args"] or None),
            ("started", zones.spoken(found["startedAt"], zone)),
            ("timeline", _timeline(found["timeline"], zone) or None),
            ("wakes", found["wakeAt"] and zones.spoken(found["wakeAt"], zone)),
            ("took", f"{found['durationMs']:g} ms, {found['fuelUsed']:,} fuel"),
            ("model", usage and _usage(usage)),
            *(("module", f"{module['name']} {module['digest'][:12]}") for module in found["modules"]),
            *((f"effect {number}", _effect(entry)) for number, entry in enumerate(found["effects"], 1)),
            ("output", found["output"].removesuffix("\n") or None),
            ("value", found["value"]),
            ("error", found["error"]),
        ]
    )


@commands.command()
def replay(
    reference: Reference, space: options.Space = None, as_json: options.Json = False, home: options.HomeDir = None
) -> None:
    """Check that a run does the same again, from its journal. Nothing is performed."""
    client = Client(home, space)
    reply = client.call("POST", _path(client, reference) + "/replay")
    if as_json:
        output.dump(reply)
    elif reply["matches"]:
        output.say(f"The replay matches. Value: {output.one_line(reply['value'], 200)}")
    if not reply["matches"]:
        raise Refusal("replay.differs", f"The replay differs. {reply['difference']}")


def _path(client: Client, reference: str) -> str:
    began = {"triggerId": reference, "status": {"$nin": ["skipped", "queued"]}}
    runs = client.query("agent_trigger_runs", filter=began, sort=["-ts"], limit=1)["records"]
    if not runs and client.query("agent_triggers", filter={"id": reference})["records"]:
        raise Refusal("run.not_found", f"{reference} has not run yet.")
    return f"/v1/runs/{segment(runs[0]['traceRef'] if runs else reference.replace('/', ' '))}"


def _timeline(stages: list[dict[str, Any]], zone: tzinfo) -> str:
    moments = [(datetime.fromtimestamp(stage["at"], zone), stage["stage"].replace("_", " ")) for stage in stages]
    return "\n".join(f"{at:%a %H:%M:%S}.{at.microsecond // 1000:03} {stage}" for at, stage in moments)


def _effect(entry: dict[str, Any]) -> str:
    given = "" if entry["input"] is None else " " + output.one_line(entry["input"], 300)
    answer = f"failed: {entry['error']}" if entry["error"] else f"→ {output.one_line(entry['output'], 300)}"
    return f"{entry['effect']}{given}\n{answer}"


def _starter(run: dict[str, Any]) -> str:
    return str(run["runBy"]) + (f", attempt {run['attempt']}" if "attempt" in run else "")


def _summary(run: dict[str, Any]) -> str:
    what = output.one_line(run.get("triggerId") or run["program"])
    what += f" [{_progress(run['progress'])}]" if run.get("progress") else ""
    what += f" [{_usage(run['usage'])}]" if run.get("usage") else ""
    return f"{what} ({output.one_line(run['error'].splitlines()[0], 100)})" if run.get("error") else what


def _usage(usage: dict[str, int]) -> str:
    return f"{output.counted(usage['calls'], 'model call')}, {usage['input']:,} tokens in, {usage['output']:,} out"


def _progress(shown: dict[str, Any]) -> str:
    count = f"{shown['done']:,}" + ("" if shown["total"] is None else f"/{shown['total']:,}")
    words = [shown["job"], "" if count == "0" else count, "" if shown["state"] == "running" else shown["state"]]
    return output.one_line(" ".join(filter(None, words)) + (f": {shown['message']}" if shown["message"] else ""), 100)


def _source(file: str) -> str:
    return files.read_text(file, limits.source_bytes_max, "Split it into libraries.")
