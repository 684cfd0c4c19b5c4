"""Reads a synced value, which a later version may have written. A caller's input goes through `Model.parse` instead.

A key that this version does not know is passed over. A value that it cannot read is not acted on. Either stays in its
record, and no edit made here may write over it.
"""

from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from tickwell_spaces.errors import BadInput
from tickwell_spaces.logs import log
from tickwell_spaces.values import Fields

T = TypeVar("T")


def read(kind: type[T], value: object) -> T | None:
    """Parses a synced value as `kind`, which is a model or a dataclass.

    Returns None if there is no value, or none that this version can read.
    """
    if value is None:
        return None
    try:
        return cast(T, _adapter(cast(Any, kind)).validate_python(value, extra="ignore"))
    except ValidationError:
        _warn(kind.__name__.lower())
        return None


def readable(kind: type[object], fields: Fields) -> Fields:
    """Returns the fields that this version can read. Each field of `kind` must stand alone, and have a default."""
    return {name: value for name, value in fields.items() if read(kind, {name: value}) is not None}


def require_known(kind: type[object], value: object, what: str) -> None:
    """Refuses to replace a value that has parts which only a newer version knows.

    To carry those parts over instead could send a credential to another host.
    """
    try:
        if value is not None:
            _adapter(cast(Any, kind)).validate_python(value, extra="forbid")
    except ValidationError:
        message = f"{what} holds something that only a newer tickwell knows, and this change would lose it."
        raise BadInput("record.newer_version", f"{message} Upgrade this device, or change it on a newer one.") from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _warn(kind: str) -> None:
    log.warning("A synced value (%s) needs a newer tickwell, so this device does not act on it. Upgrade it.", kind)
