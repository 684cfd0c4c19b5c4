"""Commands for secrets. A value is never an argument, which other processes and the shell's history would see."""

from typing import Annotated

import typer

from tickwell.cli import files, options, output
from tickwell.cli.client import Client, segment
from tickwell_spaces.errors import BadInput

commands = typer.Typer(no_args_is_help=True, help="Keep tokens that programs can send, and cannot read.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@commands.command("set", context_settings={"allow_extra_args": True})  # A usage error would print a stray value.
def set_secret(
    context: typer.Context,
    name: Name,
    hosts: Annotated[
        list[str],
        typer.Option(
            "--host", metavar="HOST[:PORT]", help="Where it may go; http://HOST if unencrypted. May be repeated."
        ),
    ],
    header: Annotated[str, typer.Option(metavar="NAME", help="The header that carries it.")] = "Authorization",
    prefix: Annotated[
        str | None, typer.Option(help="Text before it. Default: 'Bearer ' for Authorization, else none.")
    ] = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Add or replace a secret. Its value comes from a prompt, or from stdin."""
    if context.args:
        raise BadInput(
            "request.invalid", "A secret's value is never an argument. Type it at the prompt, or pipe it in."
        )
    client = Client(home)
    body = {"value": _value(), "hosts": hosts, "header": header, "prefix": prefix}
    reply = client.call("PUT", f"/v1/secrets/{segment(name)}", body)
    name, bound = reply["name"], ", ".join(reply["hosts"])
    output.done(
        reply, f'Set {name}, for {bound}. A run with the grant secret:{name} can use credential="{name}".', as_json
    )


@commands.command("list")
def list_secrets(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """List the secrets, without their values."""
    reply = Client(home).call("GET", "/v1/secrets")
    if as_json:
        output.dump(reply)
    elif rows := [(s["name"], f"{s['header']}: {s['prefix']}…", ", ".join(s["hosts"])) for s in reply["secrets"]]:
        output.table(("NAME", "SENT AS", "HOSTS"), rows)
    else:
        output.say("No secrets. Add one with `tickwell secret set NAME --host HOST`.")


@commands.command()
def remove(name: Name, home: options.HomeDir = None) -> None:
    """Remove a secret from every device. Its name can be used again."""
    Client(home).call("DELETE", f"/v1/secrets/{segment(name)}")
    output.say(f"Removed {name}. Backups made before now still hold it.")


def _value() -> str:
    return files.read_secret("Value", "Nothing came on stdin. Pipe the value in, or run this in a terminal.")
