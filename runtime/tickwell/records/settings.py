"""Settings: a device's defaults, which stay on it, and a space's own, which sync."""

from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.records import datasets, stored
from tickwell_spaces.models import Model
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_HOUR, _DAY = 3_600, 86_400
KEPT_MIN_S, _KEPT_MAX_S = _HOUR, 100 * 366 * _DAY
_DEFAULTS, _OF_SPACE = "defaults", "space"

Seconds = Annotated[float, Field(ge=0, le=limits.sleep_seconds_max)]
Grace = Annotated[float, Field(ge=1, le=limits.sleep_seconds_max)]
Timeout = Annotated[float, Field(gt=0, le=limits.timeout_seconds_max)]
_Age = Annotated[float, Field(ge=KEPT_MIN_S, le=_KEPT_MAX_S)]


class Defaults(Model):
    """A device's defaults for the triggers that it fires. They apply where a trigger has no value of its own."""

    timeout_s: Timeout = limits.timeout_seconds_default
    grace_s: Grace = 60
    catch_up_window_s: Seconds = _DAY
    peer_wait_s: Annotated[float, Field(ge=0, le=_HOUR)] = limits.peer_wait_seconds_default
    """How long the device waits for each peer after a start or a suspend, before it fires what is overdue."""


class OfSpace(Model):
    answer_chat: bool = True
    keep_runs_s: _Age = 30 * _DAY
    keep_journals_s: _Age = 30 * _DAY
    keep_events_s: _Age = 30 * _DAY
    keep_audit_s: _Age = 365 * _DAY
    keep_chat_s: _Age | None = None
    """How long the messages of agents are kept. Null keeps them for good."""


def defaults(snapshot: Snapshot) -> Defaults:
    return snapshot.of_account(_defaults)


def of_space(snapshot: Snapshot, space: str) -> OfSpace:
    """Returns a space's settings. Where this version cannot read a value, it erases nothing and answers nothing."""
    fields = _synced(snapshot, space)
    if found := stored.read(OfSpace, fields):
        return found
    cautious: Fields = {name: False if name == "answerChat" else _KEPT_MAX_S for name in fields}
    return OfSpace.parse(cautious | stored.readable(OfSpace, fields))


def change(tx: Transaction, space: str, changes: Fields) -> None:
    """Changes settings. Null puts a setting back to its default. An unknown name is refused."""
    synced = _known(OfSpace, changes)
    of_device = {name: value for name, value in changes.items() if name not in synced}
    OfSpace.parse(_given(synced))
    Defaults.parse(dict.fromkeys(of_device, 1) | _given(of_device))
    if synced:
        replaced = {name: value for name, value in _synced(tx, space).items() if name in synced}
        stored.require_known(OfSpace, replaced, "That setting")
        tx.set(datasets.on_anchor(space, datasets.SETTINGS), _OF_SPACE, synced)
    tx.set_local(_DEFAULTS, _given(defaults(tx).model_dump(exclude_unset=True) | of_device))


def _synced(snapshot: Snapshot, space: str) -> Fields:
    record = snapshot.live(datasets.on_anchor(space, datasets.SETTINGS), _OF_SPACE)
    return _known(OfSpace, record.visible() if record else {})


def _defaults(snapshot: Snapshot) -> Defaults:
    return Defaults.parse(snapshot.get_local(_DEFAULTS) or {})


def _known(model: type[Model], fields: Fields) -> Fields:
    names = {field.alias for field in model.model_fields.values()}
    return {name: value for name, value in fields.items() if name in names}


def _given(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}
