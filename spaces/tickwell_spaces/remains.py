"""Finds each table's surviving rows in a damaged database.

Rows under a lost interior page, or in a table whose line of the schema is lost, belong to no known tree. They are
recognised by the number and types of their columns.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tickwell_spaces import btrees
from tickwell_spaces.btrees import Row, Value
from tickwell_spaces.connection import Sql
from tickwell_spaces.pages import Pages

_STORED_AS: dict[str, tuple[type, ...]] = {"INTEGER": (int,), "INT": (int,), "REAL": (int, float), "TEXT": (str,)}


class Column(NamedTuple):
    name: str
    type: str
    is_required: bool
    is_rowid: bool

    def fits(self, value: Value) -> bool:
        if self.is_rowid or value is None:
            return value is None and (self.is_rowid or not self.is_required)
        return isinstance(value, _STORED_AS.get(self.type, (object,)))


class Table(NamedTuple):
    name: str
    has_rowids: bool
    columns: list[Column]
    """In the order that they are stored."""

    @classmethod
    def describe(cls, sql: Sql, name: str) -> "Table":
        (is_keyed,) = sql.execute("SELECT wr FROM pragma_table_list(?)", (name,)).fetchone()
        found = sql.execute('SELECT name, type, "notnull", pk FROM pragma_table_info(?)', (name,)).fetchall()
        has_rowid_column = not is_keyed and [kind for _, kind, _, key in found if key] == ["INTEGER"]
        if is_keyed:
            found.sort(key=lambda column: column[3] or math.inf)  # The key's columns come first.
        columns = [Column(n, kind, bool(must or key), has_rowid_column and bool(key)) for n, kind, must, key in found]
        return cls(name, not is_keyed, columns)

    def fits(self, row: Row) -> bool:
        has_shape = (row.rowid is not None) == self.has_rowids and row.columns == len(self.columns)
        return has_shape and all(map(Column.fits, self.columns, row.values))

    def named(self, row: Row) -> dict[str, Value]:
        """A row from before a column was added lacks that one."""
        pairs = zip(self.columns, row.values, strict=False)
        return {column.name: row.rowid if column.is_rowid else value for column, value in pairs}


class Remains:
    def __init__(self, pages: Pages, schema: Table) -> None:
        self.pages, self._roots = pages, {schema.name: 1}
        found = list(self.rows(schema))
        for line in (schema.named(row) for row in found if row):
            if isinstance(root := line.get("rootpage"), int):
                self._roots[str(line["name"])] = root
        self._is_schema_whole = None not in found
        self._is_rest_whole = len(pages.lost) <= list(btrees.walk(pages, 1)).count(None)

    def has_root(self, name: str) -> bool:
        return name in self._roots

    def rows(self, table: Table) -> Iterator[Row | None]:
        """In order, with None wherever some may be missing, and around each stretch that is out of order."""
        if root := self._roots.get(table.name):
            is_whole = True
            for row in btrees.walk(self.pages, root):
                is_whole &= row is not None
                yield row
            for top in () if is_whole else self._strays(table):
                yield None
                yield from btrees.walk(self.pages, top)
                yield None
        elif not self._is_schema_whole:
            edge = () if self._is_rest_whole else (None,)
            yield from edge
            for top in self._strays(table):
                yield from btrees.walk(self.pages, top)
                yield from edge

    def index(self, name: str) -> Iterator[Row | None]:
        """An index's entries, with None wherever some are missing."""
        return btrees.walk(self.pages, self._roots.get(name, 0))

    def _strays(self, table: Table) -> list[int]:
        known = set(self._roots.values())
        return [top for top, row in self._first_rows.items() if top not in known and row and table.fits(row)]

    @cached_property
    def _first_rows(self) -> dict[int, Row | None]:
        return {top: next(filter(None, btrees.walk(self.pages, top)), None) for top in sorted(btrees.tops(self.pages))}
