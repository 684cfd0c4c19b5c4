"""Start a device on a scratch home, set a reminder, and show what it leaves behind."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

TICKWELL = str(Path(sys.executable).with_name("tickwell"))


def quietly(*args: str) -> str:
    return subprocess.run([TICKWELL, *args], capture_output=True, text=True).stdout


def aloud(*args: str) -> None:
    print(f"\n$ {shlex.join(['tickwell', *args])}", flush=True)
    subprocess.run([TICKWELL, *args], check=True)


def wait_for(what: str, check: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not check():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting for {what}.")
        time.sleep(0.1)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TICKWELL_HOME"] = scratch
        print("$ tickwell serve --port 0 &", flush=True)
        with subprocess.Popen([TICKWELL, "serve", "--port", "0"]) as device:
            try:
                wait_for("the device", lambda: quietly("env"))
                aloud("remind", "in 3 seconds", "take the pill")
                aloud("list")
                reminder = json.loads(quietly("list", "--all", "--json"))["triggers"][0]["id"]
                wait_for("the reminder", lambda: "lastStatus" in quietly("show", reminder, "--json"))
                aloud("chat")
                aloud("show", reminder)
                aloud("trace", reminder)
                aloud("replay", reminder)
            finally:
                device.terminate()


if __name__ == "__main__":
    main()
