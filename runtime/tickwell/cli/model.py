"""Commands for the account's language model. Its key is never an argument."""

import sys
from typing import Annotated, Any

import typer

from tickwell import limits
from tickwell.cli import options, output
from tickwell.cli.client import Client
from tickwell_spaces.errors import BadInput, Refusal

commands = typer.Typer()

_TRIAL = """
began = now_ms()
tools = [{"name": "ping", "description": "Send a ping."}]
got = try_effect("llm.chat", {"messages": [{"role": "user", "text": "Send a ping."}], "tools": tools})
got | {"ms": now_ms() - began}
"""
_NO_CALL = (
    "but did not call the tool, so it cannot act for you. "
    "Choose a model that calls tools, and check that its server's chat template passes them on"
)


@commands.callback(invoke_without_command=True)
def model(context: typer.Context, as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Show which language model answers the chat and runs prompts, or choose one."""
    if command := context.invoked_subcommand:
        context.default_map = {command: context.params}  # These options mean the same before a subcommand.
        return
    reply = Client(home).call("GET", "/v1/model")
    unset = "No model is set. Choose one with `tickwell model set --url URL --name MODEL`."
    output.done(reply, _described(reply["model"]) if reply["model"] else unset, as_json)


@commands.command("set", context_settings={"allow_extra_args": True})  # A usage error would print a stray key.
def set_model(
    context: typer.Context,
    name: Annotated[str | None, typer.Option(metavar="MODEL", help="The model, as its server names it.")] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The server. Default: the provider's own service.")
    ] = None,
    provider: Annotated[
        str | None, typer.Option(metavar="openai|anthropic", help="The API that it speaks. With --url: openai.")
    ] = None,
    with_key: Annotated[
        bool | None, typer.Option("--key/--no-key", help="Take an API key. Default: yes, except for an http:// URL.")
    ] = None,
    as_json: options.Json = False,
    home: options.HomeDir = None,
) -> None:
    """Choose the model for every device. An API key comes from a prompt, or from stdin."""
    if context.args:
        message = "Name the model with --name. A key is never an argument: type it at the prompt, or pipe it in."
        raise BadInput("request.invalid", message)
    if not name or not (url or provider):  # To guess the provider would send one company's key to another.
        raise BadInput("request.invalid", "Give --name MODEL, with --url URL or --provider openai or anthropic.")
    client = Client(home)
    if with_key is None:
        with_key = not url or url.strip().lower().startswith("https:")
    body = {"provider": provider or "openai", "name": name, "url": url, "key": _key() if with_key else None}
    reply = client.call("PUT", "/v1/model", body)
    text = f"{_described(reply['model'])}\nThe device that runs a turn dials that URL. Try it: `tickwell model test`."
    output.done(reply, text, as_json)


@commands.command()
def unset(home: options.HomeDir = None) -> None:
    """Forget the model and its key, on every device."""
    Client(home).call("DELETE", "/v1/model")
    output.say("No model is set now. Backups made before now still hold its key, if it had one.")


@commands.command("test")
def try_model(as_json: options.Json = False, home: options.HomeDir = None) -> None:
    """Ask the model, from this device, to call a tool. Nothing of yours is sent."""
    run = Client(home).call("POST", "/v1/run", {"source": _TRIAL, "filename": "model test", "grants": ["llm"]})
    if not (got := run["value"]) or not got["ok"]:
        raise Refusal("llm.failed", got["error"] if got else run["error"] or f"The trial ended {run['status']}.")
    answer = got["value"]
    called = any(call["name"] == "ping" and call["input"] is not None for call in answer["calls"])
    reply = {"model": answer["model"], "calledTool": called, "durationMs": got["ms"], "usage": answer["usage"]}
    verdict = "and called the tool" if called else _NO_CALL
    output.done(reply, f"{answer['model']} answered in {got['ms'] / 1000:.1f} s, {verdict}.", as_json)


def _described(shown: dict[str, Any]) -> str:
    return f"{shown['name']} at {shown['url']} ({shown['provider']} API), with {'a' if shown['hasKey'] else 'no'} key."


def _key() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("API key", hide_input=True, err=True))
    if not (key := sys.stdin.buffer.read(limits.secret_chars_max + 3).decode("utf-8-sig", errors="replace").strip()):
        raise BadInput("request.invalid", "No API key came on stdin. Pipe it in, use a terminal, or say --no-key.")
    return key
