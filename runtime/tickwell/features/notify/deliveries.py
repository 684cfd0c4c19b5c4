"""Lists what became of each notice, as folded from the ledger, and sends one again."""

import heapq
import itertools
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from tickwell.features.notify import notices, targets, watermarks
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group
from tickwell.records import datasets
from tickwell.records.requests import Id
from tickwell.runs.work import ledger
from tickwell_spaces.errors import BadInput, NotFound
from tickwell_spaces.models import Reply
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.values import Fields

Status: TypeAlias = Literal["pending", "failing", "failed", "sent", "dropped", "resent"]

_REQUESTS = """SELECT :space, id, order_key FROM records INDEXED BY {} AND dataset = :ledger
               AND json_extract(doc, '$.data.program') = :program ORDER BY order_key DESC, seq DESC"""
_EVERY = _REQUESTS.format("records_in_order WHERE order_key IS NOT NULL AND id = group_key")
_EVER_FAILED = _REQUESTS.format("records_by_id WHERE id IN (SELECT work FROM stumbles WHERE space = :space)")


class Delivery(Reply):
    id: str
    space: str
    ts: float
    device: str
    target: str | None
    """The target's name. Null once it is removed."""
    kind: str
    status: Status
    attempts: int
    error: str | None
    """The last error, or why the delivery was dropped."""


class Log(Reply):
    deliveries: list[Delivery]


class Resent(Reply):
    id: str


async def list_deliveries(
    context: Context, limit: Annotated[int, Field(ge=1, lt=2**31)] = 20, problems: bool = False
) -> Log:
    """List deliveries, newest first."""
    now = context.now

    def read(snapshot: Snapshot) -> Log:
        if problems and not targets.load(snapshot):
            return Log(deliveries=[])
        ledgers = snapshot.sql.execute("SELECT space, dataset FROM datasets WHERE name = ?", (datasets.LEDGER,))
        terms = [{"space": space, "ledger": number, "program": notices.PROGRAM} for space, number in ledgers]
        with ExitStack() as stack:
            statement = _EVER_FAILED if problems else _EVERY
            cursors = [stack.enter_context(closing(snapshot.sql.execute(statement, each))) for each in terms]
            rows = heapq.merge(*cursors, key=lambda row: -row[2])
            found: Iterator[Delivery] = filter(None, (_delivery(snapshot, now, *row) for row in rows))
            wanted = (each for each in found if not problems or (each.target and each.status in ("failing", "failed")))
            return Log(deliveries=list(itertools.islice(wanted, limit)))

    return await context.read(read)


def resend(context: Context, work_id: Id) -> Resent:
    """Send a notice again, as a new delivery by this device.

    The program that brought the first about does not run again.
    """
    space, intent = _find(tx := context.tx, latest := work_id.strip())
    if not _target_name(tx, intent):
        raise BadInput("notify.no_target", "That delivery's target was removed, so it has nowhere to go.")
    while successor := _successor(tx, space, latest):
        latest = successor
    if not ledger.ending(tx, space, latest):
        ledger.request_cancel(tx, space, latest)  # The new delivery takes its place, so its retries end.
    replace(context, space=space).audit("notify.resend", [latest])
    return Resent(id=notices.request(tx, space, context.device.peer_id, intent, _resend_key(latest)))


def _find(snapshot: Snapshot, work_id: str) -> tuple[str, Fields]:
    for dataset in snapshot.datasets(datasets.LEDGER):
        if (wanted := notices.requested(snapshot, dataset.space, work_id)) and isinstance(wanted.intent, dict):
            return dataset.space, wanted.intent
    raise NotFound("notify.no_delivery", "There is no delivery with that id. `tickwell notify log` lists them.")


def _delivery(snapshot: Snapshot, now: float, space: str, work_id: str, ts: float) -> Delivery | None:
    if not (wanted := notices.requested(snapshot, space, work_id)) or not isinstance(wanted.intent, dict):
        return None
    state = ledger.fold(snapshot, space, work_id)
    if state.status == "pending" and _has_expired(snapshot, space, work_id, now):
        return None
    dropped = state.result["dropped"] if state.status == "completed" else None
    status: Status
    if state.status == "completed":
        status = "dropped" if dropped else "sent"
    elif _successor(snapshot, space, work_id):
        status = "resent"
    elif state.status == "pending":
        status = "failing" if state.failed_attempts else "pending"
    else:
        status = "failed" if state.status == "failed" else "dropped"
    return Delivery(
        id=work_id,
        space=space,
        ts=ts,
        device=wanted.owner,
        target=_target_name(snapshot, wanted.intent),
        kind=str(wanted.intent.get("kind")),
        status=status,
        attempts=state.failed_attempts + (status == "sent"),
        error=dropped or (state.error and _cause(state.error)),
    )


def _has_expired(snapshot: Snapshot, space: str, work_id: str, now: float) -> bool:
    """Whether another device has expired a delivery, so that its ending may never arrive.

    The next sweep removes what is here.
    """
    found = watermarks.delivery(space, snapshot.get(ledger.dataset(space), work_id))
    return bool(found and watermarks.is_settled(snapshot, found, now))


def _cause(error: str) -> str:
    """Returns the effect's own words from an error, without the program's lines around them."""
    return found[1] if (found := re.search(r"\bnotify\.\w+: (.+)", error)) else error


def _target_name(snapshot: Snapshot, intent: Fields) -> str | None:
    return next((target.name for target in targets.load(snapshot) if target.id == intent.get("target")), None)


def _successor(snapshot: Snapshot, space: str, work_id: str) -> str | None:
    successor = ledger.id_for(space, _resend_key(work_id))
    return successor if ledger.requested(snapshot, space, successor) else None


def _resend_key(work_id: str) -> str:
    return f"\0resend {work_id}"


OPERATIONS = group(
    "notify",
    "/v1/notify/deliveries",
    Operation(list_deliveries, "GET"),
    Operation(resend, "POST /{work_id}/resend", 202),
)
