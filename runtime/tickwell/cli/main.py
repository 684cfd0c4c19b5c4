"""The `tickwell` command. A failure is one plain message on stderr and a non-zero exit, never a traceback."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

import tickwell
from tickwell.cli import (
    agents,
    approvals,
    backup,
    calendars,
    chat,
    commands,
    device,
    devices,
    doctor,
    keys,
    mailboxes,
    model,
    notify,
    operating,
    options,
    output,
    programs,
    rota,
    rules,
    runs,
    scheduling,
    secrets,
    service,
    times,
    triggers,
)
from tickwell_spaces.errors import Refusal

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    device.commands,
    scheduling.commands,
    agents.commands,
    triggers.commands,
    operating.commands,
    rules.commands,
    approvals.commands,
    times.commands,
    runs.commands,
    devices.pairing,
    backup.commands,
    commands.commands,
):
    app.add_typer(group)
app.add_typer(programs.commands)
app.add_typer(devices.commands, name="devices")
app.add_typer(rota.commands, name="rota")
app.add_typer(notify.commands, name="notify")
app.add_typer(model.commands, name="model")
app.add_typer(calendars.commands, name="calendar")
app.add_typer(mailboxes.commands, name="mailbox")
app.add_typer(keys.commands, name="keys")
app.add_typer(secrets.commands, name="secret")
app.add_typer(service.commands, name="service")
app.add_typer(doctor.commands)
app.add_typer(chat.commands, name="chat")


def _version(wanted: bool) -> None:
    if wanted:
        output.say(f"tickwell {tickwell.__version__}")
        raise typer.Exit


@app.callback()
def _shared(
    home: options.HomeDir = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run small programs later, on your own devices."""
    if home:
        os.environ["TICKWELL_HOME"] = str(home)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show a reminder's alarm clock.
    try:
        app()
    except Refusal as refusal:
        _fail(refusal.message)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except Exception as error:
        _fail(f"tickwell failed unexpectedly ({type(error).__name__}: {error}). Please report this.")
    finally:
        gc.freeze()  # Otherwise Python spends a sixth of a command's time collecting garbage as it exits.


def _fail(message: str) -> None:
    output.warn(message)
    sys.exit(1)
