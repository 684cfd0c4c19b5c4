"""What one store has that another lacks: whole records in their present state, never a history.

A store numbers its rows in the order that it wrote them, and a *mark* is a place in that order. A receiver keeps a mark
for each sender, so a broken transfer resumes, and reconnecting reads only what changed.

Each state of a record also has a name, (writer, counter), that it keeps on every device. A *vector* gives, for each
writer, the counter up to which a store holds every state or a later one. A sender leaves out what the receiver's vector
covers, so what arrived by one path is not sent again by another.

A delta says all that it relies on, and applies only where that holds. So it may be lost, repeated or late without harm.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces import rows, values
from tickwell_spaces.errors import BadInput
from tickwell_spaces.record import Dataset, Record, Stamp, merge
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync import roster, signed
from tickwell_spaces.transaction import Transaction

Number: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]
Vector: TypeAlias = dict[Number, Number]
_Stamp: TypeAlias = Annotated[Stamp, Field(pattern="^[0-9a-f]{1,128}$")]

_PAGE_BYTES = 192 << 10  # Quick to apply beside a due reminder, and to cross a slow link before it is taken for dead.
_PAGE_ROWS = 20_000
_DEPTH_MAX = 128  # Beyond any record that a device admits.


class Mark(NamedTuple):
    writer: Number
    """The life that wrote row `seq`. An old copy of a home reaches the same numbers under another."""
    seq: Number


START = Mark(0, 0)

State: TypeAlias = tuple[Number, str, Number, Number, _Stamp | None, dict[_Stamp, list[str]], str]
"""The dataset's place in the delta's list, id, writer, counter, tombstone, stamps, and fields as JSON."""


class Delta(NamedTuple):
    after: Mark
    upto: Mark
    assumed: Vector
    """Covers the rows between the marks that were left out."""
    datasets: list[Dataset]
    states: list[State]
    vector: Vector | None
    """Entries of the sender's own, if `upto` was its last row."""


def vector(snapshot: Snapshot) -> Vector:
    return dict(snapshot.sql.execute("SELECT writer, covered FROM writers"))


def covers(held: Mapping[int, int], wanted: Mapping[int, int]) -> bool:
    return all(held.get(writer, 0) >= counter for writer, counter in wanted.items())


def joined(a: Vector, b: Vector) -> Vector:
    return a | {writer: counter for writer, counter in b.items() if counter > a.get(writer, 0)}


def mark_of(snapshot: Snapshot, sender: str) -> Mark:
    """How far this store has the sender's rows."""
    row = snapshot.sql.execute("SELECT mark_writer, mark_seq FROM peers WHERE peer = ?", (sender,)).fetchone()
    return Mark(*row) if row else START


def position(snapshot: Snapshot, mark: Mark) -> int:
    """Where a peer's mark lies among this store's rows. A mark from another history lies before them all."""
    return mark.seq if _mark(snapshot, mark.seq) == mark else 0


def read(snapshot: Snapshot, after: Mark, theirs: Mapping[int, int]) -> Delta:
    """The next page for a peer that has this mark and at least this vector."""
    statement = """SELECT seq, writer, counter, dataset, id, deleted, doc, state FROM records
                   WHERE seq > ? ORDER BY seq"""
    seq, size, scanned = position(snapshot, after), 0, 0
    assumed: Vector = {}
    places: dict[int, int] = {}
    states: list[State] = []
    cursor = snapshot.sql.execute(statement, (seq,))
    while (more := size < _PAGE_BYTES and scanned < _PAGE_ROWS) and (row := cursor.fetchone()):
        seq, writer, counter, dataset, *stored = row
        scanned += 1
        if counter <= theirs.get(writer, 0):
            assumed[writer] = max(counter, assumed.get(writer, 0))
            continue
        record, place = rows.decode(*stored), places.setdefault(dataset, len(places))
        fields = values.dump(record.fields)
        states.append((place, record.id, writer, counter, record.deleted, rows.group_stamps(record.stamps), fields))
        size += len(record.id) + len(stored[2]) + len(stored[3])
    cursor.close()
    statement = "SELECT space, object, name FROM datasets WHERE dataset = ?"
    datasets = [Dataset(*snapshot.sql.execute(statement, (number,)).fetchone()) for number in places]
    return Delta(after, _mark(snapshot, seq), assumed, datasets, states, vector(snapshot) if more else None)


def apply(tx: Transaction, sender: str, delta: Delta) -> bool:
    """Merge the records and advance the mark and vector, together. False if the delta does not fit here."""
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


def _record(delta: Delta, state: State) -> tuple[Dataset, Record]:
    place, record_id, _, _, deleted, grouped, text = state
    try:
        dataset, fields, stamps = delta.datasets[place], values.parse(text, _DEPTH_MAX), rows.ungroup_stamps(grouped)
    except (IndexError, BadInput):
        raise signed.refused("it is malformed") from None
    if not isinstance(fields, dict) or fields.keys() != stamps.keys() or "" in fields:
        raise signed.refused("it is malformed")
    record = Record(record_id, deleted=deleted) if deleted else Record(record_id, fields, stamps)
    if dataset == roster.STATEMENTS and not roster.is_statement(record):
        raise signed.refused("it alters the list of devices")
    return dataset, record


def _same_state(a: Record, b: Record) -> bool:
    return a.deleted == b.deleted and a.stamps == b.stamps


def _mark(snapshot: Snapshot, seq: int) -> Mark:
    statement = "SELECT writer FROM writers WHERE last_seq >= ? ORDER BY last_seq LIMIT 1"
    row = snapshot.sql.execute(statement, (seq,)).fetchone()
    return Mark(row[0], seq) if row and seq else START
