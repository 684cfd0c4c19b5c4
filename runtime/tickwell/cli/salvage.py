"""The command that makes a new home from a damaged one."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tickwell.cli import options, output, typed
from tickwell.home import Home

if TYPE_CHECKING:
    from tickwell.admin.backup.salvaging import Salvaged


@click.command()
@click.argument("damaged", type=typed.PATH, metavar="DAMAGED_HOME", help="Its folder. Its device must be stopped.")
@options.as_json
@options.home
def salvage(damaged: Path, as_json: bool, home: Path | None) -> None:
    """Copy what is readable in a damaged home to an empty one, and name what is lost.

    The new home is the same device. The damaged one is not changed.
    """
    import uvloop

    from tickwell.admin.backup import salvaging

    done = uvloop.run(salvaging.salvage(Home(damaged), Home(home)))
    lines = [f"Salvaged {output.counted(done.records, 'record')} into {Home(home).path}. {_damage(done)}"]
    lines += _losses(done)
    if done.ended_runs:
        lines.append(f"Ended as interrupted, for lack of a journal: {', '.join(done.ended_runs)}")
    lines.append(f"Never serve {damaged} again: it would repeat what the new home has fired.")
    lines.append("Now run: tickwell serve" + (f" --home {shlex.quote(str(home))}" if home else ""))
    output.done(done.model_dump(), "\n".join(lines), as_json)


def _damage(done: "Salvaged") -> str:
    mended = [f"Mended a flipped bit in {output.counted(done.mended_pages, 'page')}."] * bool(done.mended_pages)
    lost = [f"Could not read {output.counted(done.lost_pages, 'page')}."] * bool(done.lost_pages)
    return " ".join(mended + lost) or "No damaged page was found."


def _losses(done: "Salvaged") -> list[str]:
    if not done.lost and not done.unnamed and done.complete:
        return ["No record is lost."]
    lines = [f"Lost {output.counted(len(done.lost), 'record')}, by space, dataset and id:"] * bool(done.lost)
    for each in done.lost:
        names = (each.space or "(the account)", each.dataset, each.id)
        lines.append("  " + "  ".join(output.one_line(name, 300) for name in names))
    if done.unnamed:
        lines.append(f"Lost {output.counted(done.unnamed, 'record')} that nothing is left to name.")
    if not done.complete:
        lines.append("Records of which no trace is left may be lost too.")
    if done.peers:
        lines.append(f"What had reached {output.one_line(' or '.join(done.peers), 300)} comes back at the next sync.")
    return lines
