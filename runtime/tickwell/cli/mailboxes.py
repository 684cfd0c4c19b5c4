"""Commands for mailboxes. A password is never an argument."""

from pathlib import Path
from typing import Annotated

import typer

from tickwell import limits
from tickwell.cli import files, options, output
from tickwell.cli.client import Client, segment
from tickwell_spaces.errors import BadInput

commands = typer.Typer(no_args_is_help=True, help="Watch mailboxes over IMAP, for rules on new mail.")

Address = Annotated[str, typer.Argument(metavar="ADDRESS")]


@commands.command(context_settings={"allow_extra_args": True})  # A usage error would print a stray password.
def add(
    context: typer.Context,
    address: Address,
    host: Annotated[str | None, typer.Option("--host", metavar="HOST", help="The IMAP server.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 993, or 143 without implicit TLS.")] = None,
    tls: Annotated[
        str | None, typer.Option(metavar="implicit|starttls|none", help="Default: starttls on port 143, else implicit.")
    ] = None,
    ca_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Further certificates to trust, as PEM.")] = None,
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Whom to sign in as. Default: the address.")] = None,
    folders: Annotated[
        list[str] | None, typer.Option("--folder", metavar="A/B", help="May be repeated. Default: Inbox.")
    ] = None,
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="NAME", help="Which watches it. May be repeated. Default: this one."),
    ] = None,
    categories: Annotated[bool, typer.Option(help="Show on each mail what became of it.")] = False,
    claim_as: Annotated[
        str | None, typer.Option(metavar="NAME", help="Your name on a claimed mail. Default: the device's.")
    ] = None,
    client_id: Annotated[
        str | None, typer.Option("--microsoft", metavar="CLIENT_ID", help="Sign in to Microsoft 365 with this app.")
    ] = None,
    tenant: Annotated[str, typer.Option(metavar="ID|URL", help="With --microsoft.")] = "organizations",
    check: Annotated[bool, typer.Option(help="Sign in and find the folders first.")] = True,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Add a mailbox, or replace its settings. The password comes from a prompt, or from stdin."""
    if context.args:
        raise BadInput("request.invalid", "A password is never an argument. Type it at the prompt, or pipe it in.")
    if not host and not client_id:
        raise BadInput("request.invalid", "Give --host HOST, or --microsoft CLIENT_ID.")
    client, ca = Client(home), _certificates(ca_file) if ca_file else None
    body: dict[str, object] = {"host": host, "port": port, "tls": tls and tls.strip().lower(), "user": user, "ca": ca}
    body |= {"folders": folders or [], "devices": devices or [], "categories": categories, "claimAs": claim_as}
    body |= {"microsoft": _sign_in(client_id.strip(), tenant.strip(), ca)} if client_id else {"password": _password()}
    reply = client.call("PUT", _path(address), body | {"check": check})
    watched = f"New mail in {', '.join(reply['folders'])} is watched by {', '.join(reply['devices'])}."
    output.done(reply, f"Added {reply['address']}. {watched}", as_json)


@commands.command("list")
def list_mailboxes(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """List the mailboxes, without their credentials."""
    reply = Client(home).call("GET", "/v1/mailboxes")
    rows = [
        (m["address"], f"{m['host']}:{m['port']}", m["signIn"], ", ".join(m["devices"]), ", ".join(m["folders"]))
        for m in reply["mailboxes"]
    ]
    if as_json:
        output.dump(reply)
    elif rows:
        output.table(("ADDRESS", "SERVER", "SIGN-IN", "WATCHED BY", "FOLDERS"), rows)
    else:
        output.say("No mailboxes. Add one with `tickwell mailbox add ADDRESS --host HOST`.")


@commands.command()
def remove(address: Address, home: options.HomeDir = None) -> None:
    """Forget a mailbox and its credential, on every device. No mail is touched."""
    Client(home).call("DELETE", _path(address))
    output.say(f"Removed {address}. Backups made before now still hold its credential.")


@commands.command("test")
def try_mailbox(address: Address, as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Sign in from this device, and open each folder."""
    reply = Client(home).call("POST", f"{_path(address)}/test")
    pace = "told at once" if reply["idle"] else f"looked for every {limits.mail_poll_seconds} s"
    claims = "Claims work." if reply["claims"] else "Claims do not work: the server lacks MOVE or UIDPLUS."
    output.done(reply, f"Signed in, and opened each folder. New mail is {pace}. {claims}", as_json)


def _path(address: str) -> str:
    return f"/v1/mailboxes/{segment(address)}"


def _certificates(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(limits.mail_setting_chars_max + 1).decode("utf-8-sig", errors="replace") or " "


def _sign_in(client_id: str, tenant: str, ca: str | None) -> dict[str, str]:
    from tickwell.mail import microsoft, setting  # Only here, so that other commands start sooner.

    setting.require_libraries()
    authority = microsoft.authority(tenant)
    tokens = microsoft.sign_in(client_id, authority, ca, output.warn)
    return {"clientId": client_id, "authority": authority, "tokens": tokens}


def _password() -> str:
    return files.read_secret("Password", "No password came on stdin. Pipe it in, or run this in a terminal.")
