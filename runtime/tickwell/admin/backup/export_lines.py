"""Reads the lines of an export, and checks them. Every refusal names its line."""

import contextlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field

from tickwell import limits
from tickwell.admin.backup.export import VERSION, WITHHELD
from tickwell.records import datasets
from tickwell.records.requests import Id, RecordWrite
from tickwell_spaces import chat, values
from tickwell_spaces.errors import BadInput, NotFound, excerpt
from tickwell_spaces.models import Model

SpaceId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
_Time = Annotated[float, Field(ge=0, lt=2**37)]


class _Open(Model):
    """A model that ignores unknown keys, which a later version may add."""

    model_config = ConfigDict(extra="ignore")


class Start(_Open):
    version: int
    has_end: bool = False


class End(_Open):
    pass


class SpaceLine(_Open):
    space: SpaceId
    name: str


class ObjectLine(_Open):
    space: SpaceId
    object_id: Id
    bundle: str
    seed: str


class RecordLine(RecordWrite):
    model_config = ConfigDict(extra="ignore")

    space: SpaceId
    object_id: Id
    dataset: Id


Line: TypeAlias = Start | End | SpaceLine | ObjectLine | RecordLine
_TYPES: dict[str, type[Line]] = {
    "export": Start,
    "end": End,
    "space": SpaceLine,
    "object": ObjectLine,
    "record": RecordLine,
}


def _date(value: dict[str, str]) -> dict[str, str]:
    if not datetime.fromisoformat(value.get("$date", "")).tzinfo:
        raise ValueError("the date has no zone")
    return value


class _Message(_Open):
    text: str
    created_at: Annotated[dict[str, str], AfterValidator(_date)]


class _Dated(_Open):
    ts: _Time
    ended_at: _Time | None = None


class _Run(_Dated):
    status: str
    device: str
    program: str
    run_by: str
    trace_ref: str


class _Approval(_Dated):
    status: str
    effect: str
    trace_ref: str
    expires_at: _Time


class _Outcome(_Open):
    trigger_id: str
    verdict: Literal["fired", "skipped", "pending"]
    reason: str


class _Event(_Dated):
    source: str
    event: str
    matched: list[str] = []
    outcomes: list[_Outcome] = []


class _Audit(_Dated):
    action: str
    by: dict[str, Any]
    device: str
    subjects: list[str]
    count: int


class _Fact(_Dated):
    work_id: str
    kind: str
    data: Any
    terminal: bool


class _Program(_Open):
    source: str
    grants: list[str]


_NEEDED: dict[str, type[Model]] = {
    chat.MESSAGES: _Message,
    datasets.TRIGGER_RUNS: _Run,
    datasets.OTHER_RUNS: _Run,
    datasets.APPROVALS: _Approval,
    datasets.EVENTS: _Event,
    datasets.AUDIT: _Audit,
    datasets.LEDGER: _Fact,
    datasets.PROGRAMS: _Program,
}
"""The fields that the runtime relies on, in the datasets that it writes itself."""


@contextlib.contextmanager
def at_line(number: int) -> Iterator[None]:
    try:
        yield
    except (BadInput, NotFound) as refusal:
        raise BadInput("import.invalid", f"Line {number:,}: {refusal.message}", {"line": number}) from None


def parse(text: str) -> Line:
    value = values.parse(text, 2 * limits.json_depth_max)  # A run's record may nest a value that is at the limit.
    if not isinstance(value, dict) or not (model := _TYPES.get(str(value.get("type")))):
        raise _wrong(f"It is no line of an export, which is an object whose type is one of {', '.join(_TYPES)}.")
    line = model.parse(value)
    if isinstance(line, Start) and line.version > VERSION:
        raise _wrong("A newer tickwell wrote this export. Upgrade tickwell, and import again.")
    if isinstance(line, RecordLine):
        _check_record(line)
    return line


def _check_record(line: RecordLine) -> None:
    is_on_anchor = line.object_id == datasets.anchor(line.space)
    is_the_runtimes = line.dataset in datasets.RESERVED or line.dataset == datasets.TRIGGERS
    if line.dataset in WITHHELD or (is_the_runtimes and not is_on_anchor):
        raise _wrong(f"The dataset {excerpt(line.dataset)} cannot be on that object.")
    if needed := _NEEDED.get(line.dataset):
        needed.parse(line.fields)


def checked(raw_lines: Iterable[bytes]) -> Iterator[tuple[int, str, Line]]:
    """Checks a whole file, and yields each line with its number and text. Blank lines are skipped."""
    start, has_ended, declared, number = None, False, set[tuple[str, str]](), 0
    for number, raw in enumerate(raw_lines, 1):
        with at_line(number):
            if not (text := _decoded(raw)):
                continue
            try:
                line = parse(text)
            except BadInput as refusal:
                if refusal.code == "json.invalid" and not raw.endswith(b"\n"):
                    raise _cut_short() from None
                raise _wrong(refusal.message.replace(" at line 1 column ", " at column ")) from None
            if isinstance(line, Start) == bool(start) or has_ended:
                raise _wrong("An export starts with one line of type export, and nothing follows its end.")
            start, has_ended = line if isinstance(line, Start) else start, isinstance(line, End)
            _declare(line, declared)
        yield number, text, line
    if start and start.has_end and not has_ended:
        with at_line(number):
            raise _cut_short()


def _decoded(raw: bytes) -> str:
    if len(raw) > limits.import_line_bytes_max:
        raise _wrong(f"It is over {limits.import_line_bytes_max:,} bytes.")
    try:
        return raw.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise _wrong("It is not UTF-8 text.") if raw.endswith(b"\n") else _cut_short() from None


def _declare(line: Line, declared: set[tuple[str, str]]) -> None:
    if isinstance(line, SpaceLine):
        declared.add((line.space, ""))
    elif isinstance(line, ObjectLine | RecordLine):
        if (line.space, line.object_id if isinstance(line, RecordLine) else "") not in declared:
            raise _wrong(f"No earlier line gives its {'object' if isinstance(line, RecordLine) else 'space'}.")
        declared.add((line.space, line.object_id))


def _cut_short() -> BadInput:
    return _wrong("The export is cut short here. Copy it again, or make another.")


def _wrong(message: str) -> BadInput:
    return BadInput("import.invalid", message)
