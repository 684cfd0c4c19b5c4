"""Commands that take an account out of a device, and bring one back."""

import codecs
import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell.home import Home, private_draft
from tickwell.times import zones
from tickwell_spaces.errors import BadInput, Denied

commands = typer.Typer()

File = Annotated[Path, typer.Argument(metavar="FILE", readable=False)]

_EXPORT_START = b'{"type":"export",'
_RULEBOOK_START = b"# A tickwell rulebook."


@commands.command()
def backup(
    file: File,
    new_phrase: Annotated[
        bool, typer.Option("--new-phrase", help="Make a recovery phrase, and revoke any other.")
    ] = False,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Write one encrypted file of the running device. The first backup shows the phrase that opens them all."""
    from tickwell.backup.archive import MAGIC

    client, target = Client(home), _destination(file, MAGIC, "a backup")
    listing = client.call("GET", "/v1/devices")
    keys = listing["recoveryKeys"]
    if new_phrase or not keys:
        keys = [_set_phrase(client, listing, new_phrase, as_json)]
    size = _save(target, client.download("POST", "/v1/backup"))
    if as_json:
        output.dump({"file": str(target), "bytes": size, "recoveryKeys": keys}, indent=None)
        return
    tell = output.warn if keys != listing["recoveryKeys"] else output.say  # A new phrase has stdout to itself.
    tell(f"Wrote {file} ({size:,} bytes). It opens with the phrase of recovery key {' or '.join(k[:8] for k in keys)}.")


@commands.command()
def restore(
    file: File,
    name: Annotated[str | None, typer.Option(help="What to call this device. Default: the old one's name.")] = None,
    successor: Annotated[
        str | None,
        typer.Option(metavar="DEVICE", help="Who takes the old device's triggers and role. Default: this device."),
    ] = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Bring a backup back in an empty home, as a new device that RETIRES the one that was backed up.

    The recovery phrase comes from $TICKWELL_PHRASE, standard input or a prompt.
    """
    import uvloop

    from tickwell.backup import archive, restoring
    from tickwell.cli import recovery

    Home(home).require_empty()
    with file.open("rb") as stream:
        reader = archive.Reader(stream)
        output.warn("Restoring retires the device that was backed up. To add a device beside it, use `tickwell join`.")
        done = uvloop.run(restoring.restore(Home(home), reader, recovery.ask(), name, successor))
    if not done.knows_peers:
        output.warn(
            "Warning: the backup names no other device. If any was paired since, do not serve this home: it would be "
            "cut off from them. Revoke the old device on one of those instead, and join from an empty home."
        )
    if as_json:
        output.dump(
            {"peerId": done.peer_id, "replaces": done.replaces, "madeAt": done.made_at, "records": done.records}
        )
        return
    made = zones.distance(min(done.made_at - time.time(), -1))
    output.say(f"Restored {done.records:,} records, backed up {made}, as the new device {done.name}.")
    output.say(
        f"When it first runs, it revokes the old {done.replaced_name} ({done.replaces[:8]}) for good, whose triggers "
        f"and role pass to {done.successor_name or 'this device'}. Now run: tickwell serve"
    )


@commands.command()
def export(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
    toml: Annotated[bool, typer.Option("--toml", help="Only one space's rulebook, as `import` reads it.")] = False,
    space: options.Space = None,
    home: options.HomeDir = None,
) -> None:
    """Write every space's records as JSON Lines. The result is not encrypted."""
    if toml:
        reply = Client(home, space).in_space("rulebook", None, "GET")
        pieces: Iterable[bytes] = [reply["toml"].encode()]
        for warning in reply["warnings"]:
            output.warn(f"Warning: {warning}")
    elif space:
        raise typer.BadParameter("--space goes with --toml.")
    else:
        pieces = Client(home).download("GET", "/v1/export")
    if file and str(file) != "-":
        size = _save(_destination(file, _RULEBOOK_START if toml else _EXPORT_START, "an export"), pieces)
        output.say(f"Wrote {file} ({size:,} bytes). It is not encrypted.")
    elif sys.stdout.isatty():
        sys.stdout.writelines(map(output.inert, codecs.iterdecode(pieces, "utf-8")))
    else:
        sys.stdout.buffer.writelines(pieces)
    sys.stdout.flush()


def _set_phrase(client: Client, listing: dict[str, Any], asked_for: bool, as_json: bool) -> str:
    """The phrase is shown before its key is admitted, so no failure can leave a key that nobody has."""
    from tickwell.cli import recovery

    if listing["removed"]:
        raise Denied("device.removed", "This device was removed from its account, so it cannot set a phrase.")
    if not asked_for and not recovery.attended():
        message = "There is no recovery phrase yet, and nobody here to see one. Run this once on a terminal, "
        raise BadInput("backup.no_phrase", message + "or add --new-phrase and keep what it prints.")
    key = recovery.show_new(as_json)
    admitted = client.call("POST", "/v1/backup/keys", {"publicKey": key.public.hex(), "replace": asked_for})
    output.warn("The phrase is now in force.")
    if admitted["revoked"]:
        output.warn("Earlier backups still open with the old phrase, but cannot rejoin the account.")
    if away := [device["name"] for device in listing["devices"] if not device["connected"]]:
        output.warn(
            f"Not yet known to {', '.join(away)}. If one of those revokes this device first, the phrase is out."
        )
    return str(admitted["recoveryKey"])


def _destination(file: Path, start: bytes, kind: str) -> Path:
    """A slip of the hand must not cost another file. A link is followed, not replaced."""
    if str(file) == "-":
        raise BadInput("file.invalid", f"Give the name of a file for {kind}.")
    target = file.expanduser().resolve()
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise BadInput("file.invalid", f"{target.parent} is not a folder that you can write to. Choose another.")
    if target.exists():
        if not target.is_file():
            raise BadInput("file.invalid", f"{file} is not a regular file. Give the name of a file for {kind}.")
        with target.open("rb") as existing:
            if existing.read(len(start)) not in (start, b""):
                raise BadInput("file.exists", f"{file} exists, and is not {kind}. Choose another name, or remove it.")
    return target


def _save(target: Path, pieces: Iterable[bytes]) -> int:
    with private_draft(target) as draft:
        return sum(map(draft.write, pieces))
