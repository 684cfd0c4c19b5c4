"""Copies what is readable in a damaged store into a new file, and finds out what is missing.

The copy assumes nothing about its peers. Every record keeps its stamps, but counts as a change by one new writer, and
the version vector and the marks start empty. So at their next meeting each side sends all that it has, and merges.
"""

import math
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from tickwell_spaces import rows, schema
from tickwell_spaces.btrees import Row, SurvivingRows, Table
from tickwell_spaces.connection import BAD_VALUE_ERRORS, Sql, SqlError, connect, explain
from tickwell_spaces.layout import Layout
from tickwell_spaces.pages import Pages
from tickwell_spaces.record import Dataset
from tickwell_spaces.transaction import RECORD_FORMAT_ERRORS

_COPIED_SEPARATELY = ("versions", "datasets", "records", "writers", "peers", "relay")


class Gap(NamedTuple):
    """A table's rows between these two keys are missing."""

    after: tuple[Any, ...]
    before: tuple[Any, ...]


@dataclass
class Losses:
    records: list[tuple[Dataset, str]] = field(default_factory=list)
    unnamed_records: int = 0
    """How many more are known to be lost, with nothing left to name them by."""
    may_be_more: bool = False
    """The records and their index are both damaged, so some may be lost without a trace."""
    gaps: dict[str, list[Gap]] = field(default_factory=dict)
    """The gaps in each of the device's own tables that may lack rows.

    A key is a row's first two values, which are numbers in the only tables whose gaps are listed.
    """


def copy(pages: Pages, path: Path, key: bytes, layout: Layout, derived: Collection[str]) -> Losses:
    """Writes the surviving rows to a new file in the old one's format, and returns what was lost.

    The `derived` tables are left empty, for the caller to rebuild.
    """
    try:
        with closing(connect(path, key)) as sql:
            sql.execute("BEGIN")
            surviving, losses = SurvivingRows(pages, Table.describe(sql, "sqlite_master")), Losses()
            _create_tables(sql, surviving, layout)
            _copy_datasets(sql, surviving)
            _copy_records(sql, surviving, losses)
            _copy_addresses(sql, surviving)
            for (name,) in sql.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
                if name not in (*_COPIED_SEPARATELY, *derived):
                    _copy_table(sql, surviving, Table.describe(sql, name), losses)
            sql.execute("COMMIT")
    except SqlError as error:
        raise explain(error) from None
    return losses


def _create_tables(sql: Sql, surviving: SurvivingRows, layout: Layout) -> None:
    migrations = {"store": schema.MIGRATIONS, **layout.migrations}
    known = {part: len(steps) for part, steps in migrations.items()} | {"views": layout.views_version}
    schema.migrate(sql, {}, {})
    found = list(surviving.rows(Table.describe(sql, "versions")))
    stored: dict[str, Any] = {str(row.values[0]): row.values[1] for row in found if row}
    if None in found or not surviving.has_root("versions"):  # Rows that are found by their shape may be an index's.
        stored = {part: stored[part] for part in stored if part in known} if "store" in stored else known
    schema.refuse_newer(stored, known)
    schema.migrate(sql, {}, {part: steps[: stored.get(part, 0)] for part, steps in migrations.items()})
    schema.set_version(sql, "views", layout.views_version)


def _copy_datasets(sql: Sql, surviving: SurvivingRows) -> None:
    """Copies the datasets from their table and from its index, which holds all that the table does."""
    table = Table.describe(sql, "datasets")
    for row in _whole(surviving.rows(table)):
        _insert(sql, table.name, table.as_dict(row))
    for row in _whole(surviving.index("sqlite_autoindex_datasets_1")):
        _insert(sql, table.name, dict(zip(("space", "object", "name", "dataset"), row.values, strict=False)))


def _copy_records(sql: Sql, surviving: SurvivingRows, losses: Losses) -> None:
    table, writer_id, has_gaps = Table.describe(sql, "records"), secrets.randbits(63), False
    named = {
        number: Dataset(*where) for number, *where in sql.execute("SELECT dataset, space, object, name FROM datasets")
    }
    missing: set[tuple[Any, Any]] = set()
    for row in surviving.rows(table):
        if not row or len(row.values) < 3:
            has_gaps = True
        elif row.values[1] not in named or not row.is_whole or not _is_a_record(found := table.as_dict(row)):
            missing.add((row.values[1], row.values[2]))
        else:
            _insert(sql, table.name, found | {"writer": writer_id, "counter": row.rowid})
    for row in surviving.index("records_by_id") if has_gaps else ():
        if not row or len(row.values) < 2:
            losses.may_be_more = True
        elif not sql.execute("SELECT 1 FROM records WHERE dataset = ? AND id = ?", row.values[:2]).fetchone():
            missing.add((row.values[0], row.values[1]))
    losses.records = sorted((named[number], str(record_id)) for number, record_id in missing if number in named)
    losses.unnamed_records = len(missing) - len(losses.records)
    sql.execute("INSERT INTO writers SELECT ?, seq, seq FROM records ORDER BY seq DESC LIMIT 1", (writer_id,))


def _is_a_record(row: dict[str, Any]) -> bool:
    try:
        rows.decode(row["id"], row["deleted"], row["doc"], row["state"])
    except RECORD_FORMAT_ERRORS:
        return False
    return True


def _copy_addresses(sql: Sql, surviving: SurvivingRows) -> None:
    """Copies where and when each peer was last met, and none of the marks."""
    table = Table.describe(sql, "peers")
    for row in map(table.as_dict, _whole(surviving.rows(table))):
        if row.get("address") or row.get("seen_at"):
            _insert(sql, table.name, {name: row.get(name) for name in ("peer", "seen_at", "address")})


def _copy_table(sql: Sql, surviving: SurvivingRows, table: Table, losses: Losses) -> None:
    first, last = (-math.inf, 0), (math.inf, 0)
    stretches: list[list[tuple[Any, ...]]] = [[first, first]]  # The first and last key of each run of adjacent rows.
    is_adjacent = is_whole = True
    for row in surviving.rows(table):
        if not row or not row.is_whole or not _insert(sql, table.name, table.as_dict(row)):
            is_adjacent = is_whole = False
        elif all(isinstance(value, int) for value in row.values[:2]):
            if not is_adjacent:
                stretches.append([tuple(row.values[:2])] * 2)
            stretches[-1][1], is_adjacent = tuple(row.values[:2]), True
    if not is_whole:
        stretches += [] if is_adjacent else [[last, last]]
        losses.gaps[table.name] = [Gap(a[1], b[0]) for a, b in pairwise(sorted(stretches))]


def _whole(found: Iterable[Row | None]) -> Iterator[Row]:
    return (row for row in found if row and row.is_whole)


def _insert(sql: Sql, table: str, row: dict[str, Any]) -> bool:
    names = ", ".join(f'"{name}"' for name in row)
    try:
        sql.execute(f'INSERT INTO "{table}" ({names}) VALUES ({", ".join("?" * len(row))})', [*row.values()])
    except BAD_VALUE_ERRORS:
        return False
    return True
