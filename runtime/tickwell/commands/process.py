"""One declared command as a process: no shell, little environment, bounded output, and nothing left behind."""

import asyncio
import contextlib
import os
import shutil
import signal
from asyncio.subprocess import DEVNULL

from tickwell import limits
from tickwell.commands.declarations import Command
from tickwell_spaces.clock import Clock
from tickwell_spaces.errors import NotFound, Refusal, excerpt
from tickwell_spaces.models import Reply

_INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER")
_DRAIN_S = 1  # For output still on its way when the command has exited.


class Finished(Reply):
    exit_code: int
    """Minus the signal's number, if one ended it."""
    stdout: str
    stderr: str
    truncated: bool


class _Capture(asyncio.SubprocessProtocol):
    """Keeps the start of stdout and the end of stderr, where a failure's cause usually is."""

    def __init__(self) -> None:
        self.stdout, self.stderr, self.truncated = bytearray(), bytearray(), False
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        kept, most = self.stdout if fd == 1 else self.stderr, limits.command_output_bytes_max
        kept += data
        if len(kept) > most:
            self.truncated = True
            del kept[slice(most, None) if fd == 1 else slice(-most)]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


def locate(command: Command) -> str:
    """The full path of its program."""
    if not os.path.isdir(command.folder):  # noqa: PTH112 - Path's own raises where it may not look.
        raise NotFound("command.cannot_start", f"There is no folder {excerpt(command.cwd)}. Make it, or change cwd.")
    written = os.path.expanduser(command.argv[0])  # noqa: PTH111
    folders = (str(command.folder / entry) for entry in os.get_exec_path(_environment(command)))
    if found := shutil.which(command.folder / written if "/" in written else written, path=os.pathsep.join(folders)):
        return str(found)
    message = f"{excerpt(command.argv[0])} is missing or not executable. Give its full path, or `chmod +x` it."
    raise NotFound("command.cannot_start", message)


async def run(command: Command, words: list[str], key: str, clock: Clock) -> Finished:
    """However this ends, cancellation included, the command's process group is killed."""
    capture, environment = _Capture(), _environment(command) | {"TICKWELL_IDEMPOTENCY_KEY": key}
    starting = asyncio.create_task(_start(capture, [locate(command), *words[1:]], command, environment))
    try:
        transport = await asyncio.shield(starting)
        await clock.wait(capture.exited, command.timeout_s)
        if not capture.exited.is_set():
            message = f"The command was killed after {command.timeout_s:g} s. To give it longer, raise its timeout_s."
            raise Refusal("command.timeout", message)
        await _briefly(capture.drained)
    finally:
        await _end(await starting, capture)
    stdout, stderr = capture.stdout.decode(errors="replace"), capture.stderr.decode(errors="replace")
    return Finished(
        exit_code=transport.get_returncode() or 0, stdout=stdout, stderr=stderr, truncated=capture.truncated
    )


def _environment(command: Command) -> dict[str, str]:
    return {name: os.environ[name] for name in _INHERITED if name in os.environ} | command.env


async def _start(
    capture: _Capture, argv: list[str], command: Command, environment: dict[str, str]
) -> asyncio.SubprocessTransport:
    try:
        transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: capture, *argv, stdin=DEVNULL, cwd=command.folder, env=environment, start_new_session=True
        )
    except OSError as error:
        message = f"{excerpt(command.argv[0])} did not start: {error.strerror}. If it is a script, check its #! line."
        raise Refusal("command.cannot_start", message) from None
    return transport


async def _end(transport: asyncio.SubprocessTransport, capture: _Capture) -> None:
    with contextlib.closing(transport):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        await _briefly(capture.exited)


async def _briefly(event: asyncio.Event) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_DRAIN_S):
            await event.wait()
