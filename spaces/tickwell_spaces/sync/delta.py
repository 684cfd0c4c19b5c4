"""Reads and applies what one store has that another lacks: whole records in their present state, never a history.

A store numbers its rows in the order that it wrote them, and a *mark* is a place in that order. A receiver keeps a mark
for each sender, so a broken transfer resumes, and reconnecting reads only what changed.

Each state of a record also has a name, (writer id, counter), that it keeps on every device. A *vector* gives, for each
writer id, the counter up to which a store holds every state or a later one. A sender leaves out what the receiver's
vector covers, so what arrived by one path is not sent again by another.

A delta says all that it relies on, and applies only where that holds. So it may be lost, repeated or late without harm.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces import rows, values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.record import ACCOUNT, Dataset, Record, Stamp, merge
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import envelope, roster
from tickwell_spaces.transaction import Transaction

Number: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]
Vector: TypeAlias = dict[Number, Number]
_Stamp: TypeAlias = Annotated[Stamp, Field(pattern="^[0-9a-f]{1,128}$")]

PAGE_BYTES_MAX = 192 << 10  # Quick to apply beside a due reminder.
_PAGE_ROWS = 20_000
_IS_URGENT = f"""+dataset IN (SELECT dataset FROM datasets WHERE space = '{ACCOUNT}' OR object = ''
                               OR name IN (SELECT value FROM json_each(:urgent)))"""
_IS_IN_NEW = "+dataset IN (SELECT dataset FROM datasets WHERE name IN (SELECT value FROM json_each(:new)))"
_NEW_S = 600
_DEPTH_MAX = 128  # Beyond any record that a device admits.


class Mark(NamedTuple):
    writer_id: Number
    """The id of the process that wrote row `seq`. An old copy of a home reaches the same numbers under another."""
    seq: Number


START = Mark(0, 0)


class Marks(NamedTuple):
    """A receiver's two marks. It has all of a sender's rows up to `history`, and urgent datasets up to either."""

    history: Mark = START
    urgent: Mark = START


State: TypeAlias = tuple[Number, str, Number, Number, _Stamp | None, dict[_Stamp, list[str]], str]
"""The dataset's index in the delta's list, id, writer id, counter, tombstone, stamps, and fields as JSON."""


class Delta(NamedTuple):
    after: Mark
    upto: Mark
    assumed: Vector
    """A vector that the receiver must hold. It covers the rows between the marks that were left out."""
    datasets: list[Dataset]
    states: list[State]
    vector: Vector | None
    """Entries of the sender's own vector, if `upto` was its last row. Otherwise None."""


def vector(snapshot: Snapshot) -> Vector:
    return dict(snapshot.sql.execute("SELECT writer, covered FROM writers"))


def covers(held: Mapping[int, int], wanted: Mapping[int, int]) -> bool:
    return all(held.get(writer_id, 0) >= counter for writer_id, counter in wanted.items())


def joined(a: Vector, b: Vector) -> Vector:
    return a | {writer_id: counter for writer_id, counter in b.items() if counter > a.get(writer_id, 0)}


def mark_of(snapshot: Snapshot, sender: str) -> Mark:
    """Returns how far this store has the sender's rows."""
    row = snapshot.sql.execute("SELECT mark_writer, mark_seq FROM peers WHERE peer = ?", (sender,)).fetchone()
    return Mark(*row) if row else START


def marks_of(snapshot: Snapshot, sender: str) -> Marks:
    return Marks(mark_of(snapshot, sender), mark_of(snapshot, _urgent_mark_key(sender)))


def position(snapshot: Snapshot, mark: Mark) -> int:
    """Returns where a peer's mark lies among this store's rows. A mark from another history lies before them all."""
    return mark.seq if _mark(snapshot, mark.seq) == mark else 0


def read(
    snapshot: Snapshot, after: Mark, theirs: Mapping[int, int], size_max: int = PAGE_BYTES_MAX, urgent: Mark = START
) -> Delta:
    """Returns the next page for a peer that has this mark, at least this vector, and urgent datasets up to `urgent`."""
    condition = f"seq > {position(snapshot, urgent)} OR NOT {_IS_URGENT}"
    return _read(snapshot, after, position(snapshot, after), condition, theirs, size_max)


def read_urgent(snapshot: Snapshot, marks: Marks, theirs: Mapping[int, int], size_max: int, now: float) -> Delta:
    """Returns the next page of urgent datasets alone. The last has an empty vector: it completes no writer's states.

    Records that are urgent only while they are new come again with the history, since no mark can say which they were.
    """
    condition = f"{_IS_URGENT} OR ({_IS_IN_NEW} AND +order_key > {now - _NEW_S})"
    page = _read(snapshot, marks.urgent, max(position(snapshot, mark) for mark in marks), condition, theirs, size_max)
    return page if page.vector is None else page._replace(vector={})


def _read(snapshot: Snapshot, after: Mark, seq: int, condition: str, theirs: Mapping[int, int], size_max: int) -> Delta:
    statement = f"""SELECT seq, writer, counter, dataset, id, deleted, doc, state FROM records
                    WHERE seq > :seq AND ({condition}) ORDER BY seq"""
    names, size, scanned = {"urgent": snapshot.layout.urgent, "new": snapshot.layout.urgent_while_new}, 0, 0
    assumed: Vector = {}
    indexes: dict[int, int] = {}
    states: list[State] = []
    cursor = snapshot.sql.execute(
        statement, {"seq": seq} | {key: values.dump(sorted(each)) for key, each in names.items()}
    )
    while (more := size < size_max and scanned < _PAGE_ROWS) and (row := cursor.fetchone()):
        seq, writer_id, counter, dataset, *stored = row
        scanned += 1
        if counter <= theirs.get(writer_id, 0):
            assumed[writer_id] = max(counter, assumed.get(writer_id, 0))
            continue
        record, index = rows.decode(*stored), indexes.setdefault(dataset, len(indexes))
        fields = values.dump(record.fields)
        states.append((index, record.id, writer_id, counter, record.deleted, rows.group_stamps(record.stamps), fields))
        size += len(record.id) + len(stored[2]) + len(stored[3])
    cursor.close()
    if more:  # The last rows may be ones that the condition left out.
        seq = max(seq, snapshot.sql.execute("SELECT coalesce(max(seq), 0) FROM records").fetchone()[0])
    statement = "SELECT space, object, name FROM datasets WHERE dataset = ?"
    datasets = [Dataset(*snapshot.sql.execute(statement, (number,)).fetchone()) for number in indexes]
    return Delta(after, _mark(snapshot, seq), assumed, datasets, states, vector(snapshot) if more else None)


def apply(tx: Transaction, sender: str, delta: Delta) -> bool:
    """Merges the records and advances the mark and vector, together. Returns False if the delta does not fit here."""
    if delta.after != mark_of(tx, sender) or not covers(vector(tx) if delta.assumed else {}, delta.assumed):
        return False
    for state in delta.states:
        dataset, theirs = _record(delta, state)
        ours = tx.get(dataset, theirs.id)
        merged = merge(ours, theirs) if ours else theirs
        if not ours or not _same_state(merged, ours):
            # A true merge is a state that neither side had, so it gets a name of its own.
            tx.put(dataset, merged, state[2:4] if _same_state(merged, theirs) else None, synced=True)
    tx.sql.execute(
        """INSERT INTO peers (peer, mark_writer, mark_seq) VALUES (?1, ?2, ?3)
           ON CONFLICT DO UPDATE SET mark_writer = ?2, mark_seq = ?3""",
        (sender, *delta.upto),
    )
    tx.sql.executemany(
        "INSERT INTO writers VALUES (?1, ?2, NULL) ON CONFLICT DO UPDATE SET covered = ?2 WHERE covered < ?2",
        (delta.vector or {}).items(),
    )
    return True


def apply_overtaking(tx: Transaction, sender: str, delta: Delta, is_urgent: bool, other: Mark) -> bool:
    """Applies a page that leaves out rows which the receiver's other mark for this sender covers. See `apply`."""
    mark_keys = (_urgent_mark_key(sender), sender) if is_urgent else (sender, _urgent_mark_key(sender))
    return other == mark_of(tx, mark_keys[1]) and apply(
        tx, mark_keys[0], delta._replace(vector=None) if is_urgent else delta
    )


def _urgent_mark_key(sender: str) -> str:
    return f"{sender} urgent"


def _record(delta: Delta, state: State) -> tuple[Dataset, Record]:
    index, record_id, _, _, deleted, grouped, text = state
    try:
        dataset, fields, stamps = delta.datasets[index], values.parse(text, _DEPTH_MAX), rows.ungroup_stamps(grouped)
    except (IndexError, BadInput):
        raise envelope.refused("it is malformed") from None
    if not isinstance(fields, dict) or fields.keys() != stamps.keys() or "" in fields:
        raise envelope.refused("it is malformed")
    record = Record(record_id, deleted=deleted) if deleted else Record(record_id, fields, stamps)
    if dataset == roster.STATEMENTS and not roster.is_statement(record):
        raise envelope.refused("it alters the list of devices")
    return dataset, record


def _same_state(a: Record, b: Record) -> bool:
    return a.deleted == b.deleted and a.stamps == b.stamps


def _mark(snapshot: Snapshot, seq: int) -> Mark:
    statement = "SELECT writer FROM writers WHERE last_seq >= ? ORDER BY last_seq LIMIT 1"
    row = snapshot.sql.execute(statement, (seq,)).fetchone()
    return Mark(row[0], seq) if row and seq else START
