"""Checks that a guest runs, and how it is confined. The guest is not a run: it leaves no receipt and no journal."""

import asyncio

from tickwell import limits
from tickwell.admin.doctor.checks import Check, failed, ok, warning
from tickwell.sandbox.pool import IdleHost, Pool, Sandbox
from tickwell.sandbox.process import Died, Job
from tickwell.sandbox.program import Program, Source
from tickwell.sandbox.protocol import Budget, Done, Failed

_PATIENCE_S = 20
_GUEST = Source("doctor.star", "6 * 7")
_JOB = Job(Program(_GUEST.name, {_GUEST.name: _GUEST}), "{}", "{}", [], Budget(10**6, 10, limits.memory_mb_default))
_ADVICE = "Check that the machine has memory and processes to spare, then reinstall tickwell."


async def examine(sandbox: Sandbox) -> list[Check]:
    return [await _guest(sandbox), confinement(isinstance(sandbox, Pool) and sandbox.confined)]


async def examine_fresh() -> list[Check]:
    """Checks the sandbox with no device running, in a worker like the ones that a device would start."""
    try:
        async with Pool.open([_GUEST.digest]) as pool:
            return await examine(pool)
    except (OSError, Died) as error:
        return [failed("sandbox.guest", f"A worker did not start ({str(error).strip()}).", _ADVICE)]


def confinement(confined: bool) -> Check:
    if confined:
        return ok("sandbox.confinement", "Workers are confined by seccomp.")
    message = "Workers are not confined, so only Starlark itself keeps guests from files and sockets."
    return warning("sandbox.confinement", message, "Run programs that you do not trust on Linux, with seccomp.")


async def _guest(sandbox: Sandbox) -> Check:
    try:
        async with asyncio.timeout(_PATIENCE_S):
            report = await sandbox.run(IdleHost(_JOB))
    except TimeoutError:
        return failed("sandbox.guest", f"A trivial guest did not end in {_PATIENCE_S} s.", _ADVICE)
    if isinstance(report, Done) and report.value == "42":
        return ok("sandbox.guest", "A trivial guest ran.")
    cause = report.error if isinstance(report, Failed) else "it gave the wrong answer"
    return failed("sandbox.guest", f"A trivial guest failed ({cause}).", _ADVICE)
