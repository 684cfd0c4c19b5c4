"""Sends an export to the device in batches, and prints a summary."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from tickwell import limits
from tickwell.admin.backup import export_lines
from tickwell.cli import output
from tickwell.cli.client import Client
from tickwell.records import datasets
from tickwell_spaces.errors import Refusal

_BATCH_LINES, _BATCH_CHARS = 200, 256 * limits.KIB  # A batch is one transaction, which may delay a reminder.
_SPOOL_BYTES = 16 * limits.MIB  # Triggers beyond this size wait in a temporary file.
_COUNTS = ("kept", "leftOut", "reassigned", "interruptedRuns", "cancelledWork")


def import_records(client: Client, first_line: bytes, stream: IO[bytes], dry_run: bool, as_json: bool) -> None:
    """Imports an export. A file is validated in full first; a pipe is validated as it is sent."""
    rest = partial(stream.readline, limits.import_line_bytes_max + 1)
    added, counts, spaces = Counter[str](), Counter[str](), dict[str, str]()
    try:
        if stream.seekable():
            start = stream.tell()
            for _ in export_lines.checked(chain([first_line], iter(rest, b""))):
                pass
            stream.seek(start)
        for batch in _triggers_last(_batches(chain([first_line], iter(rest, b"")))):
            reply = client.call("POST", "/v1/import", batch | {"dryRun": dry_run})
            added.update(reply["added"])
            counts.update({name: reply[name] for name in _COUNTS})
            spaces |= reply["spaces"]
    except Refusal as refusal:
        is_partial = not dry_run and (spaces or refusal.code == "device.unreachable")
        so_far = (
            "Part of it may be imported. Importing again adds only the rest." if is_partial else "Nothing was imported."
        )
        raise Refusal(refusal.code, f"{refusal.message} {so_far}") from None
    total = {"added": dict(sorted(added.items())), **{name: counts[name] for name in _COUNTS}, "spaces": spaces}
    output.done(total | {"warnings": _warnings(counts)}, _summary(added, counts, dry_run), as_json)


def _triggers_last(batches: Iterable[tuple[dict[str, Any], bool]]) -> Iterator[dict[str, Any]]:
    """Yields the batches, with those of triggers last.

    An overdue trigger fires as soon as it is imported, so its program and its data must be there already.
    """
    with SpooledTemporaryFile(_SPOOL_BYTES, "w+", encoding="utf-8") as held:
        for batch, holds_triggers in batches:
            if holds_triggers:
                held.write(json.dumps(batch) + "\n")
            else:
                yield batch
        held.seek(0)
        yield from map(json.loads, held)


def _batches(raw_lines: Iterable[bytes]) -> Iterator[tuple[dict[str, Any], bool]]:
    """Yields each request's body, and whether it holds triggers. Triggers never share a batch with other records."""
    texts: list[str] = []
    first_space, first, chars, holds_triggers = None, 1, 0, False
    for number, text, line in export_lines.checked(raw_lines):
        if isinstance(line, export_lines.SpaceLine):
            first_space = first_space or line.space
        is_trigger = isinstance(line, export_lines.RecordLine) and line.dataset == datasets.TRIGGERS
        if number - first >= _BATCH_LINES or chars >= _BATCH_CHARS or is_trigger != holds_triggers:
            yield {"text": "\n".join(texts), "firstLine": first, "firstSpace": first_space}, holds_triggers
            texts, first, chars, holds_triggers = [], number, 0, is_trigger
        texts += [""] * (number - first - len(texts)) + [text]  # Blank lines keep their numbers.
        chars += len(text)
    yield {"text": "\n".join(texts), "firstLine": first, "firstSpace": first_space}, holds_triggers


def _summary(added: Counter[str], counts: Counter[str], dry_run: bool) -> str:
    lines = [f"{count:>9,}  {output.one_line(name, 100)}" for name, count in sorted(added.items())]
    done = [f"{'Would import' if dry_run else 'Imported'} {output.counted(added.total(), 'record')}."]
    done += [f"Already here, or deleted here: {counts['kept']:,}."] * bool(counts["kept"])
    done += [f"Left out, as expired history or requests to run now: {counts['leftOut']:,}."] * bool(counts["leftOut"])
    return "\n".join([*lines, " ".join(done)])


def _warnings(counts: Counter[str]) -> list[str]:
    texts = {
        "reassigned": "Triggers that pass to this device, since their owners are not in this account",
        "interruptedRuns": "Runs that had not ended, and are recorded as interrupted",
        "cancelledWork": "Pieces of durable work that had not ended, and are recorded as cancelled",
    }
    found = [f"{text}: {counts[name]:,}." for name, text in texts.items() if counts[name] > 0]
    if counts["reassigned"]:
        found.append("If the home that was exported still runs, it fires its own copies of those triggers too.")
    return found
