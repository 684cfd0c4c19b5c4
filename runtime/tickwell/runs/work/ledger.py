"""The ledger: facts about durable work, appended and never changed. Everything else about it derives from them.

A fact that must be unique, such as the request or the ending, has an id that derives from its work. Its stamp counts
down, so where two devices write one, the store's merge keeps the earlier, whole.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, cast

from pydantic import AfterValidator

from tickwell import limits
from tickwell.records import datasets, stored
from tickwell.records.authority import Autonomy, Caller
from tickwell.records.requests import Id
from tickwell_spaces import ids, values
from tickwell_spaces.errors import BadInput, NotFound, TooLarge, excerpt
from tickwell_spaces.layout import Shape
from tickwell_spaces.models import Reply
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Dataset, Record, Stamp
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields, Json

REQUESTED, CANCEL_REQUESTED, ATTEMPT_FAILED = "work.requested", "work.cancel_requested", "work.attempt_failed"
COMPLETED, CANCELLED, FAILED = "work.completed", "work.cancelled", "work.failed"

_FACT, _WRITTEN = "$fact", "$written"
_COUNT_DOWN = str.maketrans("0123456789abcdef", "fedcba9876543210")


def _key(text: str) -> str:
    if "\0" in text:  # It marks the runtime's own keys, such as a delivery's.
        raise ValueError("may not hold a NUL character")
    return text


Key = Annotated[Id, AfterValidator(_key)]


@dataclass(frozen=True)
class Request:
    program: str
    intent: Any
    owner: str
    grants: tuple[str, ...] = ()
    attempts: int = limits.work_attempts_default
    at: float | None = None
    autonomy: Autonomy = "autonomous"
    depth: int = 0
    chain: str | None = None
    trigger: str | None = None
    """The trigger whose run asked for it, directly or through other work."""
    path: tuple[str, ...] = ()

    @property
    def origin(self) -> Fields:
        """The origin field for this work's facts, if automation requested it.

        It keeps a trigger that listens to the ledger from feeding itself.
        """
        caller = Caller("run", depth=self.depth, trigger=self.trigger, chain=self.chain, path=self.path)
        return {ORIGIN: caller.origin.as_json()} if self.trigger else {}


class State(Reply):
    id: str
    program: str
    status: Literal["pending", "completed", "cancelled", "failed"]
    cancel_requested: bool
    failed_attempts: int
    error: str | None
    """The last failed attempt's error, even if a later one completed the work."""
    result: Any
    """What `commit` returned."""


def fact(record: Record) -> Fields:
    return cast(Fields, record.fields[_FACT])


def settlement_of(record: Record) -> str:
    """Returns the mark that the facts of one settlement share. An earlier settlement's mark sorts first."""
    return str(fact(record).get("settlement", ""))


SHAPE = Shape(
    lambda record: {name: value for name, value in fact(record).items() if name != "settlement"},
    group_by="workId",
    order_by="ts",
)


def dataset(space: str) -> Dataset:
    return datasets.on_anchor(space, datasets.LEDGER)


def request(tx: Transaction, space: str, wanted: Request, key: str) -> str:
    """Requests work, and returns its id. A key that has been used before requests nothing."""
    work_id = id_for(space, key)
    require_size(wanted.intent)
    given: Fields = {name: value for name, value in vars(wanted).items() if value not in (None, ())}
    given |= {"intent": wanted.intent, "grants": [*wanted.grants]}
    if wanted.path:
        given["path"] = [*wanted.path]
    append(tx, space, work_id, work_id, REQUESTED, given, wanted.origin)
    return work_id


def is_repeat(snapshot: Snapshot, space: str, key: str, program: str) -> bool:
    """Whether this key has already requested work of this program, in any version.

    Refuses a key that another program has used, since the new work would be silently lost.
    """
    if not (earlier := requested(snapshot, space, id_for(space, key))):
        return False
    if earlier.program.partition("@")[0] != program.partition("@")[0]:
        message = f"That key names work of {earlier.program}. Give this work a key of its own."
        raise BadInput("work.key_taken", message)
    return True


def id_for(space: str, key: str) -> str:
    return ids.derive("work", space, key)


def request_cancel(tx: Transaction, space: str, work_id: str) -> None:
    append(tx, space, work_id, f"{work_id}.cancel", CANCEL_REQUESTED, {}, {})


def end(
    tx: Transaction, space: str, work_id: str, kind: str, data: Json, facts: list[tuple[str, Json]], origin: Fields
) -> None:
    """Writes a settlement: a program's own facts, and the one terminal fact."""
    mark = tx.stamp(Record(work_id))
    for number, (own_kind, own_data) in enumerate(facts):
        append(tx, space, work_id, f"{work_id}.{mark}.{number}", own_kind, own_data, origin, mark)
    append(tx, space, work_id, f"{work_id}.end", kind, data, origin, mark)


def append(
    tx: Transaction, space: str, work_id: str, fact_id: str, kind: str, data: Json, origin: Fields, mark: str = ""
) -> None:
    if tx.get(dataset(space), fact_id):
        return
    new: Fields = {"workId": work_id, "kind": kind, "data": data, "terminal": fact_id.endswith(".end"), "ts": tx.now}
    record = Record(fact_id)
    stamp = mark or tx.stamp(record)
    record = record.edited({_FACT: new | {"settlement": mark}}, stamp.translate(_COUNT_DOWN))
    tx.put(dataset(space), record.edited({_WRITTEN: True} | origin, stamp))  # Its stamp says when, for event triggers.


def require_size(data: Json) -> None:
    if (size := values.size(data)) > limits.fact_bytes_max:
        raise TooLarge("work.too_large", f"A fact would be {size:,} bytes, and the limit is {limits.fact_bytes_max:,}.")


def requested(snapshot: Snapshot, space: str, work_id: str) -> Request | None:
    record = snapshot.live(dataset(space), work_id)
    if not record or fact(record)["kind"] != REQUESTED:
        return None
    return stored.read(Request, fact(record)["data"])


def requested_at(snapshot: Snapshot, space: str, work_id: str) -> Stamp:
    record = snapshot.live(dataset(space), work_id)
    return record.stamps.get(_WRITTEN, "") if record else ""


def ending(snapshot: Snapshot, space: str, work_id: str) -> Record | None:
    return snapshot.live(dataset(space), f"{work_id}.end")


def is_cancel_requested(snapshot: Snapshot, space: str, work_id: str) -> bool:
    return snapshot.get(dataset(space), f"{work_id}.cancel") is not None


def facts_of(snapshot: Snapshot, space: str, work_id: str) -> list[Record]:
    """Returns the facts of a piece of work, oldest first."""
    return snapshot.latest(dataset(space), work_id, -1)[::-1]


def fold(snapshot: Snapshot, space: str, work_id: str) -> State:
    if not (wanted := requested(snapshot, space, work_id)):
        raise NotFound("work.not_found", f"This space has no work {excerpt(work_id)}.")
    facts: list[dict[str, Any]] = [fact(record) for record in facts_of(snapshot, space, work_id)]
    last = next((each for each in facts if each["terminal"]), None)
    failures = [each["data"]["error"] for each in facts if each["kind"] in (ATTEMPT_FAILED, FAILED)]
    if last and last["kind"] not in (COMPLETED, CANCELLED, FAILED):
        failures.append(f"It ended as {excerpt(last['kind'])}, which only a newer tickwell knows.")
        last = {"kind": FAILED, "data": {}}
    return State(
        id=work_id,
        program=wanted.program,
        status=last["kind"].removeprefix("work.") if last else "pending",
        cancel_requested=any(each["kind"] == CANCEL_REQUESTED for each in facts),
        failed_attempts=len(failures),
        error=failures[-1] if failures else None,
        result=last["data"].get("result") if last else None,
    )
