"""Runs the checks and puts them together. One that cannot be made fails alone, and the rest go on."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Iterator
from pathlib import Path

from tickwell.admin.doctor import clock, disk, keys, owners, peers, sandbox, scheduler
from tickwell.admin.doctor.checks import Check, failed, warning
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell.operations import devices
from tickwell.operations.context import Context
from tickwell.storage import LAYOUT
from tickwell_spaces import schema
from tickwell_spaces.connection import SqlError
from tickwell_spaces.errors import Refusal
from tickwell_spaces.snapshot import Snapshot

_TOPICS = ("device", "keys", "clock", "disk", "sandbox", "scheduler", "peers", "owners")


def in_order(checks: list[Check]) -> list[Check]:
    """Sorts checks by topic. A topic that only a newer device knows comes last."""
    places = {topic: place for place, topic in enumerate(_TOPICS)}
    return sorted(checks, key=lambda check: places.get(check.name.partition(".")[0], len(places)))


def of_machine(home: Home) -> list[Check]:
    """Runs the checks that need neither the device nor its key."""
    checks = [keys.file(home), clock.zone()]
    if os.access(home.path, os.F_OK):
        checks.append(keys.permissions(home))
    nearest = next(path for path in (home.path, *home.path.parents) if os.access(path, os.F_OK))
    with_its_log = home.path.glob(f"{home.database.name}*")
    return [*checks, disk.space(shutil.disk_usage(nearest).free, sum(map(_size, with_its_log)))]


async def running(context: Context) -> list[Check]:
    device, store = context.device, context.device.store

    async def time() -> Check:
        stamped_at = await store.read(clock.newest_stamp)
        return clock.plausible(device.clock.now(), stamped_at)

    return in_order(
        [
            *await _attempt("keys.recovery", store.read(keys.recovery)),
            *await _attempt("clock.time", time()),
            *await _attempt("disk.write", disk.write(store)),
            *await _attempt("disk.integrity", disk.integrity_while_running(store.path, device.key.database)),
            *disk.log(store),
            *await sandbox.examine(device.sandbox),
            *await _attempt("scheduler.firing", store.read(lambda s: scheduler.firing(s, device.mesh.presence))),
            *scheduler.tasks(device.health.supervisor.failures, device.clock.now()),
            *await _attempt("scheduler.set_aside", store.read(scheduler.set_aside)),
            *await _attempt("peers.link", _peers(context)),
            *await _attempt("owners", store.read(lambda snapshot: owners.examine(snapshot, device.mesh.presence))),
        ]
    )


def stopped(home: Home, now: float) -> list[Check]:
    """Runs the checks of a device that is not running. It changes nothing, and asks nobody for a key."""
    checks = list(_stored(home, now))
    if not any(check.name == "clock.time" for check in checks):
        checks.append(clock.plausible(now, None))
    return checks + asyncio.run(sandbox.examine_fresh())


async def _peers(context: Context) -> list[Check]:
    device, listing = context.device, await devices.list_devices(context)
    checks = peers.examine(listing, device.clock.now())
    for member in listing.devices:
        if (
            member.connected
            and (offset_s := (await device.mesh.peer_status(member.peer_id)).clock_offset_s) is not None
        ):
            checks.append(clock.against(member.name, offset_s))
    return checks


def _stored(home: Home, now: float) -> Iterator[Check]:
    name, later = "disk.integrity", "Run this again while the device runs."
    if keys.file(home).status != "ok":
        return
    if not _size(home.database):
        yield failed(
            name, f"{home.database} is missing or empty.", "Put it back, or restore a backup in an empty home."
        )
    elif keyfile.status(home).protection != "none":
        yield warning(name, "The database was not checked, since its key is protected.", later)
    elif _size(home.database.with_name(f"{home.database.name}-wal")):
        yield warning(name, "The database was not checked, since it is open or was not closed cleanly.", later)
    else:
        try:
            with disk.frozen(home.database, keyfile.load_or_create(home).database) as sql:
                yield disk.integrity(sql)
                snapshot = Snapshot(sql, LAYOUT)
                schema.refuse_newer(schema.stored_versions(sql), _versions())
                yield keys.recovery(snapshot)
                yield clock.plausible(now, clock.newest_stamp(snapshot))
        except (Refusal, SqlError) as error:
            yield _unmade(name, error)


def _versions() -> dict[str, int]:
    migrations = {"store": schema.MIGRATIONS, **LAYOUT.migrations}
    return {part: len(steps) for part, steps in migrations.items()} | {"views": LAYOUT.views_version}


async def _attempt(name: str, checking: Awaitable[Check | list[Check]]) -> list[Check]:
    try:
        found = await checking
    except (Refusal, SqlError) as error:
        return [_unmade(name, error)]
    return found if isinstance(found, list) else [found]


def _unmade(name: str, error: Exception) -> Check:
    if isinstance(error, Refusal):
        return failed(name, error.message)
    return failed(name, f"The database could not be used ({error}).", "If it is damaged, see `tickwell salvage`.")


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
