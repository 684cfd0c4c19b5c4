"""The ledger: facts about durable work, appended and never changed. Everything else about it derives from them.

A fact that must be unique, such as the request or the ending, has an id that derives from its work. Its stamp counts
down, so where two devices write one, the store's merge keeps the earlier, whole.
"""

from typing import Any, Literal, NamedTuple, cast

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.authority import Autonomy
from tickwell_spaces import ids, values
from tickwell_spaces.errors import NotFound, TooLarge, excerpt
from tickwell_spaces.layout import Shape
from tickwell_spaces.models import Reply
from tickwell_spaces.record import Dataset, Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields, Json

REQUESTED, CANCEL_REQUESTED, ATTEMPT_FAILED = "work.requested", "work.cancel_requested", "work.attempt_failed"
COMPLETED, CANCELLED, FAILED = "work.completed", "work.cancelled", "work.failed"

_FACT, _WRITTEN = "$fact", "$written"
_COUNT_DOWN = str.maketrans("0123456789abcdef", "fedcba9876543210")


class Request(NamedTuple):
    program: str
    intent: Json
    owner: str
    grants: tuple[str, ...] = ()
    attempts: int = limits.work_attempts_default
    at: float | None = None
    autonomy: Autonomy = "autonomous"
    depth: int = 0
    chain: str | None = None
    trigger: str | None = None
    """The trigger whose run asked for it, directly or through other work."""


class State(Reply):
    id: str
    program: str
    status: Literal["pending", "completed", "cancelled", "failed"]
    cancel_requested: bool
    failed_attempts: int
    error: str | None
    """The last."""
    result: Any
    """What `commit` returned."""


def fact(record: Record) -> Fields:
    return cast(Fields, record.fields[_FACT])


def settlement_of(record: Record) -> str:
    """The mark that the facts of one settlement share. An earlier settlement's is less."""
    return str(fact(record).get("settlement", ""))


SHAPE = Shape(
    lambda record: {name: value for name, value in fact(record).items() if name != "settlement"},
    group_by="workId",
    order_by="ts",
)


def dataset(space: str) -> Dataset:
    return datasets.on_anchor(space, datasets.LEDGER)


def request(tx: Transaction, space: str, wanted: Request, key: str) -> str:
    """Gives the work's id. A key that has been used before requests nothing."""
    work_id = id_for(space, key)
    require_size(wanted.intent)
    given: Fields = {name: value for name, value in wanted._asdict().items() if value is not None}
    append(tx, space, work_id, work_id, REQUESTED, given | {"intent": wanted.intent, "grants": [*wanted.grants]})
    return work_id


def id_for(space: str, key: str) -> str:
    return ids.derive("work", space, key)


def request_cancel(tx: Transaction, space: str, work_id: str) -> None:
    append(tx, space, work_id, f"{work_id}.cancel", CANCEL_REQUESTED, {})


def end(tx: Transaction, space: str, work_id: str, kind: str, data: Json, facts: list[tuple[str, Json]]) -> None:
    """A settlement: a program's own facts, and the one terminal fact."""
    mark = tx.stamp(Record(work_id))
    for number, (own_kind, own_data) in enumerate(facts):
        append(tx, space, work_id, f"{work_id}.{mark}.{number}", own_kind, own_data, mark)
    append(tx, space, work_id, f"{work_id}.end", kind, data, mark)


def append(tx: Transaction, space: str, work_id: str, fact_id: str, kind: str, data: Json, mark: str = "") -> None:
    if tx.get(dataset(space), fact_id):
        return
    new: Fields = {"workId": work_id, "kind": kind, "data": data, "terminal": fact_id.endswith(".end"), "ts": tx.now}
    record = Record(fact_id)
    stamp = mark or tx.stamp(record)
    record = record.edited({_FACT: new | {"settlement": mark}}, stamp.translate(_COUNT_DOWN))
    tx.put(dataset(space), record.edited({_WRITTEN: True}, stamp))  # Its stamp says when, for event triggers.


def require_size(data: Json) -> None:
    if (size := values.size(data)) > limits.fact_bytes_max:
        raise TooLarge("work.too_large", f"A fact would be {size:,} bytes, and the limit is {limits.fact_bytes_max:,}.")


def requested(snapshot: Snapshot, space: str, work_id: str) -> Request | None:
    record = snapshot.live(dataset(space), work_id)
    if not record or fact(record)["kind"] != REQUESTED:
        return None
    stored = Request(**cast(dict[str, Any], fact(record)["data"]))
    return stored._replace(grants=tuple(stored.grants))


def ending(snapshot: Snapshot, space: str, work_id: str) -> Record | None:
    return snapshot.live(dataset(space), f"{work_id}.end")


def is_cancel_requested(snapshot: Snapshot, space: str, work_id: str) -> bool:
    return snapshot.get(dataset(space), f"{work_id}.cancel") is not None


def facts_of(snapshot: Snapshot, space: str, work_id: str) -> list[Record]:
    """Oldest first."""
    return snapshot.latest(dataset(space), work_id, -1)[::-1]


def fold(snapshot: Snapshot, space: str, work_id: str) -> State:
    if not (wanted := requested(snapshot, space, work_id)):
        raise NotFound("work.not_found", f"This space has no work {excerpt(work_id)}.")
    facts: list[dict[str, Any]] = [fact(record) for record in facts_of(snapshot, space, work_id)]
    last = next((each for each in facts if each["terminal"]), None)
    failures = [each["data"]["error"] for each in facts if each["kind"] in (ATTEMPT_FAILED, FAILED)]
    return State(
        id=work_id,
        program=wanted.program,
        status=last["kind"].removeprefix("work.") if last else "pending",
        cancel_requested=any(each["kind"] == CANCEL_REQUESTED for each in facts),
        failed_attempts=len(failures),
        error=failures[-1] if failures else None,
        result=last["data"].get("result") if last else None,
    )
