"""The routes for working with triggers as people do. A raw upsert can write any trigger."""

from fastapi import APIRouter

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.operations import diagnosis, drafts, listing, reminders, scheduling, triggers
from tickwell.operations import prune as tidying
from tickwell.operations.context import Which
from tickwell.operations.scheduling import Scheduled
from tickwell_spaces.models import Model

router = APIRouter(prefix="/v1/spaces/{space}", route_class=TokenRoute, tags=["triggers"])


class Warnings(Model):
    warnings: list[str]


class Explanation(Model):
    why: str


@router.post("/reminders", status_code=201)
async def remind(device: TheDevice, caller: TheCaller, space: str, body: reminders.Remind) -> Scheduled:
    """`when` is a phrase, such as "tomorrow 9am" or "every weekday at 7:30"."""
    return await device.act(reminders.remind, caller, space, body)


@router.post("/schedules", status_code=201)
async def schedule(device: TheDevice, caller: TheCaller, space: str, body: scheduling.Schedule) -> Scheduled:
    """`when` is a phrase, cron, a length of time for an interval, or "manual"."""
    return await device.act(scheduling.schedule, caller, space, body)


@router.post("/triggers/snooze")
async def snooze(device: TheDevice, caller: TheCaller, space: str, body: reminders.Snooze) -> Scheduled:
    """Give a once a new time, whether it has fired or not."""
    return await device.act(reminders.snooze, caller, space, body)


@router.post("/triggers/pin")
async def pin(device: TheDevice, caller: TheCaller, space: str, body: triggers.Pin) -> Warnings:
    """Choose which devices fire a trigger, by name."""
    return Warnings(warnings=await device.act(triggers.pin, caller, space, body))


@router.post("/triggers/pause")
async def pause(device: TheDevice, caller: TheCaller, space: str, body: Which) -> Warnings:
    return Warnings(warnings=await device.act(triggers.pause, caller, space, body))


@router.post("/triggers/resume")
async def resume(device: TheDevice, caller: TheCaller, space: str, body: Which) -> Warnings:
    """This also resets the breaker."""
    return Warnings(warnings=await device.act(triggers.resume, caller, space, body))


@router.post("/triggers/run-now", status_code=202)
async def run_now(device: TheDevice, caller: TheCaller, space: str, body: triggers.RunNow) -> triggers.Requested:
    """Ask the owner for one run. The schedule is left as it is."""
    return await device.act(triggers.run_now, caller, space, body)


@router.post("/triggers/mark")
async def mark(device: TheDevice, caller: TheCaller, space: str, body: triggers.Mark) -> Warnings:
    """Claim a failure, mark it dealt with, or release it."""
    return Warnings(warnings=await device.act(triggers.mark, caller, space, body))


@router.post("/triggers/why")
async def why(device: TheDevice, space: str, body: diagnosis.Why) -> Explanation:
    return Explanation(why=await diagnosis.why(device.store, space, body, device.clock.now()))


@router.post("/triggers/list")
async def list_triggers(device: TheDevice, space: str, body: listing.Wanted) -> listing.Listed:
    """Soonest first. A problem is a failure that nobody is dealing with, or a live trigger whose owner is away."""
    presence, now = device.writer.presence, device.clock.now()
    return await device.store.read(lambda snapshot: listing.list_triggers(snapshot, presence, space, body, now))


@router.post("/triggers/save")
async def save_trigger(device: TheDevice, caller: TheCaller, space: str, body: drafts.Draft) -> drafts.Saved:
    """Write a trigger of any kind, and read its times back. What cannot fire is refused."""
    return await (device.rehearse if body.dry_run else device.act)(drafts.save, caller, space, body)


@router.post("/reminders/preview")
async def preview_reminder(
    device: TheDevice, caller: TheCaller, space: str, body: reminders.Sentence
) -> reminders.Understood:
    """Read "tomorrow 9am call the dentist" as a reminder, without setting it."""
    return await device.rehearse(reminders.understand, caller, space, body)


@router.post("/triggers/prune")
async def prune(device: TheDevice, caller: TheCaller, space: str, body: tidying.Prune) -> tidying.Pruned:
    """Delete spent once triggers, and every ended run that has no trigger, with its journal."""
    return await tidying.prune(device, caller, space, body)
