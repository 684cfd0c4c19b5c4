"""Loads some lines of an export, in one transaction. A record whose id is in use, or was deleted, is left alone.

The export's first space becomes this account's first, unless it is here already. Its id, and the ids of its objects,
are replaced wherever they occur. Other spaces keep theirs.

Records are stamped as of 1970. So any real edit outranks them, and no other device takes them for news.
"""

import re
from collections import Counter
from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.admin.backup import export_lines, imported
from tickwell.admin.backup.export_lines import Line, ObjectLine, RecordLine, SpaceId, SpaceLine, at_line
from tickwell.features.agent import chat_turns
from tickwell.operations.context import Context
from tickwell.records import datasets, fleet
from tickwell.runs import receipts
from tickwell.runs.work import ledger
from tickwell_spaces import catalog, chat, values
from tickwell_spaces.errors import BadInput, TooLarge
from tickwell_spaces.models import Model, Reply
from tickwell_spaces.record import WRITER_DIGITS, Dataset, Record, next_stamp, stamp_time
from tickwell_spaces.transaction import RECORD_FORMAT_ERRORS
from tickwell_spaces.values import Fields

_ID = re.compile("[0-9a-f]{24,}")


class Batch(Model):
    text: str
    """Whole lines of an export, in order."""
    first_line: Annotated[int, Field(ge=1, lt=2**53)] = 1
    """The number of the first line, for messages."""
    first_space: SpaceId | None = None
    """The export's first space. A batch that holds its line need not say."""
    dry_run: bool = False


class Loaded(Reply):
    added: dict[str, int]
    """The number of records added, by dataset."""
    kept: int
    """Records whose ids are in use here, or were deleted."""
    left_out: int
    """Requests to run now, and history that is older than this space keeps."""
    reassigned: int
    """Triggers that this device now owns, since this account lacks their owners."""
    interrupted_runs: int
    cancelled_work: int
    """Pieces of work that were cancelled because they had not ended.

    Negative where a batch brings the ending of work that the one before had counted.
    """
    spaces: dict[str, str]
    """The id here of each space that these lines name."""


def parse(batch: Batch) -> list[tuple[int, Line]]:
    texts = batch.text.removeprefix("\ufeff").removesuffix("\n").split("\n", limits.batch_records_max)
    if len(texts) > limits.batch_records_max:
        raise TooLarge("import.too_large", f"A batch holds {limits.batch_records_max:,} lines at most. Send fewer.")
    lines = []
    for number, text in enumerate(texts, batch.first_line):
        with at_line(number):
            lines += [(number, export_lines.parse(text))] if text.strip() else []
    return lines


def load(context: Context, batch: Batch, lines: list[tuple[int, Line]]) -> Loaded:
    context.require_person("import an export")
    first = batch.first_space
    if not first and batch.first_line == 1:
        first = next((line.space for _, line in lines if isinstance(line, SpaceLine)), None)
    loading = _Loading(context, first, batch.dry_run)
    with context.tx.unannounced():  # History starts no event trigger.
        for number, line in lines:
            with at_line(number):
                loading.take(line)
    return loading.finish()


class _Loading:
    def __init__(self, context: Context, first_space: str | None, is_dry_run: bool) -> None:
        self._context, self._tx, self._is_dry_run = context, context.tx, is_dry_run
        self._stamp = next_stamp(Record(""), 0, context.tx.writer_id)
        self._added, self._counts = Counter[str](), Counter[str]()
        self._spaces: dict[str, str] = {}
        self._configured: list[str] = []
        self._new_ids: dict[str, str] = {}
        if first_space and not self._tx.get(catalog.SPACES, first_space):
            self._new_ids[first_space] = context.space
            for known in self._tx.scan(catalog.objects(context.space)):
                name = str(known.fields.get("bundle")), str(known.fields.get("seed"))
                self._new_ids[catalog.child_id(first_space, *name)] = known.id

    def take(self, line: Line) -> None:
        match line:
            case SpaceLine():
                self._space(line)
            case ObjectLine():
                self._object(line)
            case RecordLine():
                try:
                    self._record(line)
                except BadInput:
                    raise
                except RECORD_FORMAT_ERRORS:
                    raise BadInput("import.invalid", "Its fields are not those of a record of that dataset.") from None

    def finish(self) -> Loaded:
        if self._configured:
            self._context.audit("export.import", self._configured)
        names = ("kept", "left_out", "reassigned", "interrupted_runs", "cancelled_work")
        return Loaded(added=self._added, spaces=self._spaces, **{name: self._counts[name] for name in names})

    @property
    def _earliest(self) -> str:
        """The stamp of a stand-in, which the export's own record replaces if it follows."""
        return self._stamp[-WRITER_DIGITS:].rjust(len(self._stamp), "0")

    def _here(self, old_id: str) -> str:
        return self._new_ids.get(old_id, old_id)

    def _space(self, line: SpaceLine) -> None:
        space = self._spaces[line.space] = self._here(line.space)
        if not self._tx.get(catalog.SPACES, space):
            self._put(catalog.SPACES, space, {"name": line.name, "position": len(catalog.list_spaces(self._tx))})
            for seed in (datasets.ANCHOR_SEED, datasets.CHAT_SEED):
                catalog.ensure_child(self._tx, space, datasets.BUNDLE, seed)

    def _object(self, line: ObjectLine) -> None:
        space = self._here(line.space)
        if not self._is_dry_run:  # A dry run has not kept what earlier batches made.
            catalog.require_space(self._tx, space)
        if line.object_id == catalog.child_id(line.space, line.bundle, line.seed):
            self._new_ids[line.object_id] = catalog.child_id(space, line.bundle, line.seed)
        if not self._tx.get(catalog.objects(space), object_id := self._here(line.object_id)):
            self._put(catalog.objects(space), object_id, {"bundle": line.bundle, "seed": line.seed})

    def _put(self, dataset: Dataset, record_id: str, fields: Fields) -> None:
        self._tx.put(dataset, Record(record_id).edited(fields, self._stamp))

    def _record(self, line: RecordLine) -> None:
        tx, dataset = self._tx, Dataset(self._here(line.space), self._here(line.object_id), line.dataset)
        if not self._is_dry_run:
            catalog.require_object(tx, dataset.space, dataset.object_id)
        if (stored := tx.get(dataset, line.id)) and not _replaces(line, stored):
            self._counts["kept"] += 1
            return
        if dataset.name == datasets.RUN_REQUESTS:  # Another device would act on it, however old.
            self._counts["left_out"] += 1
            return
        shown = values.load_fields(_ID.sub(lambda found: self._here(found[0]), values.dump(line.fields)))
        shown.pop("id", None)
        if dataset.name == datasets.TRIGGERS:
            tx.put(dataset, self._trigger(line.id, shown))
        else:
            if dataset.name == datasets.LEDGER:
                self._settle(dataset, line.id, shown, stored)
            record = imported.record(dataset.name, line.id, shown, self._stamp, tx.now)
            if dataset.name == chat.MESSAGES and chat_turns.wants_a_turn(
                record
            ):  # First, so that no device answers it.
                mark = Record(record.id).edited({"ts": tx.now}, self._earliest)
                tx.put(datasets.on_anchor(dataset.space, datasets.ANSWERED), mark)
            tx.put(dataset, record)
        self._count(dataset, line)

    def _trigger(self, record_id: str, shown: Fields) -> Record:
        known = fleet.load(self._tx)
        placed = imported.placement(shown, known, self._context.device.peer_id)
        self._counts["reassigned"] += "owner" in placed
        return imported.trigger_record(record_id, shown | placed, known, self._stamp, self._tx.now)

    def _settle(self, dataset: Dataset, fact_id: str, fact: Fields, stored: Record | None) -> None:
        """Gives work an ending before it is requested, so that it never starts. Its own may come in a later batch."""
        tx, work_id = self._tx, str(fact["workId"])
        if fact["kind"] == ledger.REQUESTED and not tx.get(dataset, f"{work_id}.end"):
            tx.put(dataset, imported.cancellation(work_id, self._earliest, tx.now))
            self._counts["cancelled_work"] += 1
        elif fact_id.endswith(".end") and (stored or (self._is_dry_run and not tx.get(dataset, work_id))):
            self._counts["cancelled_work"] -= 1

    def _count(self, dataset: Dataset, line: RecordLine) -> None:
        if not self._tx.get(dataset, line.id):  # It expired as it arrived.
            self._counts["left_out"] += 1
            return
        self._added[dataset.name] += 1
        if dataset.name in (datasets.TRIGGERS, datasets.PROGRAMS):
            self._configured.append(line.id)
        elif dataset.name in (datasets.TRIGGER_RUNS, datasets.OTHER_RUNS):
            self._counts["interrupted_runs"] += line.fields["status"] in receipts.UNENDED


def _replaces(line: RecordLine, stored: Record) -> bool:
    """Whether what is stored is a stand-in for the line: for a work's ending, or a message's mark of being answered."""
    if line.dataset not in (datasets.LEDGER, datasets.ANSWERED) or stored.deleted:
        return False
    if stamp_time(max(stored.stamps.values())):
        return False
    return line.dataset == datasets.ANSWERED or bool(line.fields["data"] != ledger.fact(stored)["data"])
