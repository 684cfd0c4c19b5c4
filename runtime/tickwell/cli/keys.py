"""Commands for the device key. They work on the home's files, so the device may be running or not."""

from pathlib import Path
from typing import Literal

import click

from tickwell.cli import options, output
from tickwell.home import Home


@options.group_with_default
@options.as_json
@options.home
def keys(as_json: bool, home: Path | None) -> None:
    """Show how the device key is protected, or change that."""
    _show(Home(home), as_json)


@keys.command()
@click.argument("how", type=click.Choice(["keyring", "passphrase", "none"]))
@options.as_json
@options.home
def protect(how: Literal["keyring", "passphrase", "none"], as_json: bool, home: Path | None) -> None:
    """Move the device key into the system's keyring, under a passphrase, or back to a plain file.

    A passphrase comes from $TICKWELL_PASSPHRASE, the file $TICKWELL_PASSPHRASE_FILE, or a prompt. To change one, give
    the new one in $TICKWELL_NEW_PASSPHRASE, the file $TICKWELL_NEW_PASSPHRASE_FILE, or at the prompt.
    """
    from tickwell.keys import keyfile

    if stale := keyfile.protect(Home(home), how):
        output.warn(f"The keyring would not remove tickwell's old entry {stale}, which holds the key. Delete it there.")
    _show(Home(home), as_json)


def _show(home: Home, as_json: bool) -> None:
    from tickwell.keys import keyfile

    status = keyfile.status(home)
    if as_json:
        output.dump({name: value for name, value in status._asdict().items() if value})
    elif status.protection == "keyring":
        output.say(f"The device key is in the keyring ({status.keyring}), as tickwell's entry {status.entry}.")
    elif status.protection == "passphrase":
        output.say("The device key is under a passphrase, which `tickwell serve` needs at each start.")
    else:
        output.say(f"The device key is a plain file, {home.key_file}. `tickwell keys protect` changes that.")
