"""Reads the rows of SQLite's b-trees from whichever of their pages survive.

Rows under a lost interior page, or in a table whose entry in the schema is lost, belong to no known tree. They are
recognised by the number and types of their columns.

The format is at https://sqlite.org/fileformat2.html#b_tree_pages.
"""

import math
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

from tickwell_spaces.connection import Sql
from tickwell_spaces.pages import USABLE_BYTES, Pages

Value: TypeAlias = int | float | str | bytes | None

_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_MALFORMED = (IndexError, ValueError, struct.error)

_STORED_AS: dict[str, tuple[type, ...]] = {"INTEGER": (int,), "INT": (int,), "REAL": (int, float), "TEXT": (str,)}


class Row(NamedTuple):
    rowid: int | None
    """None in an index, or a table without rowids."""
    values: list[Value]
    columns: int
    """The number of columns that were stored. It exceeds the number of values if the end of a long row is lost."""

    @property
    def is_whole(self) -> bool:
        return len(self.values) == self.columns


class _Node(NamedTuple):
    kind: int
    page: bytes
    cells: tuple[int, ...]
    children: list[int]
    """The child pages: one more than there are cells, or none in a leaf."""


def walk(pages: Pages, root: int, above: tuple[int, ...] = ()) -> Iterator[Row | None]:
    """Yields a tree's rows in order, with None wherever some are missing."""
    if root in above or not (node := _node(pages, root)):
        yield None
        return
    for index in range(len(node.cells) + 1):
        if node.children:
            yield from walk(pages, node.children[index], (*above, root))
        if index < len(node.cells) and node.kind != _TABLE_INTERIOR:
            try:
                row = _row(pages, node, node.cells[index])
            except _MALFORMED:
                row = None
            yield row


def unreferenced_pages(pages: Pages) -> set[int]:
    """Returns the pages that no other points to: the roots, and the children of pages that are lost.

    Freed pages are not among them, since the store overwrites those with zeros.
    """
    first, second = pages.read(1), pages.read(2)
    has_pointer_maps = any(first[52:56]) if first else bool(second and second[0] == 1)
    found, children = set[int](), set[int]()
    for number in range(1, pages.count + 1):
        if not (has_pointer_maps and number % (USABLE_BYTES // 5 + 1) == 2) and (node := _node(pages, number)):
            found.add(number)
            children.update(node.children)
    return found - children


def _node(pages: Pages, number: int) -> _Node | None:
    start = 100 if number == 1 else 0
    if not (page := pages.read(number)):
        return None
    kind, count = struct.unpack_from(">B2xH", page, start)
    try:
        if kind in (_INDEX_LEAF, _TABLE_LEAF):
            return _Node(kind, page, struct.unpack_from(f">{count}H", page, start + 8), [])
        if kind in (_INDEX_INTERIOR, _TABLE_INTERIOR):
            cells = struct.unpack_from(f">{count}H", page, start + 12)
            return _Node(kind, page, cells, [int.from_bytes(page[at : at + 4]) for at in (*cells, start + 8)])
    except struct.error:
        pass
    return None


def _row(pages: Pages, node: _Node, at: int) -> Row:
    size, at = _varint(node.page, at + 4 * (node.kind == _INDEX_INTERIOR))
    rowid, at = _varint(node.page, at) if node.kind == _TABLE_LEAF else (None, at)
    local_bytes = _local_bytes(size, node.kind)
    payload = bytearray(node.page[at : at + local_bytes])
    following, seen = int.from_bytes(node.page[at + local_bytes : at + local_bytes + 4]), set[int]()
    while len(payload) < size and following not in seen and (page := pages.read(following)):
        seen.add(following)
        payload += page[4 : 4 + size - len(payload)]
        following = int.from_bytes(page[:4])
    return Row(rowid, *_values(bytes(payload)))


def _local_bytes(size: int, kind: int) -> int:
    most = USABLE_BYTES - 35 if kind == _TABLE_LEAF else (USABLE_BYTES - 12) * 64 // 255 - 23
    least = (USABLE_BYTES - 12) * 32 // 255 - 23
    fitting = size if size <= most else least + (size - least) % (USABLE_BYTES - 4)
    return fitting if fitting <= most else least


def _values(payload: bytes) -> tuple[list[Value], int]:
    """Returns the values that the payload holds whole, and how many there should be."""
    start, at = _varint(payload, 0)
    types: list[int] = []
    while at < start:
        serial, at = _varint(payload, at)
        types.append(serial)
    values: list[Value] = []
    for serial in types:
        size = (serial - 12) // 2 if serial >= 12 else _INTEGER_BYTES[serial] if serial < 7 else 8 * (serial == 7)
        if len(data := payload[at : (at := at + size)]) < size:
            break
        if serial >= 12:
            values.append(data.decode() if serial % 2 else data)
        elif serial == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append(serial - 8 if serial > 7 else int.from_bytes(data, signed=True) if serial else None)
    return values, len(types)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Returns the number at this offset, and the offset after it."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    return int.from_bytes((number << 8 | data[at + 8]).to_bytes(8), signed=True), at + 9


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
    """The columns, in the order that they are stored."""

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

    def as_dict(self, row: Row) -> dict[str, Value]:
        """Returns a row's values by column name. A row from before a column was added lacks that one."""
        pairs = zip(self.columns, row.values, strict=False)
        return {column.name: row.rowid if column.is_rowid else value for column, value in pairs}


class SurvivingRows:
    def __init__(self, pages: Pages, schema: Table) -> None:
        self.pages, self._roots = pages, {schema.name: 1}
        found = list(self.rows(schema))
        for entry in (schema.as_dict(row) for row in found if row):
            if isinstance(root := entry.get("rootpage"), int):
                self._roots[str(entry["name"])] = root
        self._is_schema_whole = None not in found
        self._is_rest_whole = len(pages.lost) <= list(walk(pages, 1)).count(None)

    def has_root(self, name: str) -> bool:
        return name in self._roots

    def rows(self, table: Table) -> Iterator[Row | None]:
        """Yields a table's rows in order, with None wherever some may be missing.

        None also comes before and after each stretch that is out of order.
        """
        if root := self._roots.get(table.name):
            is_whole = True
            for row in walk(self.pages, root):
                is_whole &= row is not None
                yield row
            for page_number in () if is_whole else self._orphan_pages(table):
                yield None
                yield from walk(self.pages, page_number)
                yield None
        elif not self._is_schema_whole:
            edge = () if self._is_rest_whole else (None,)
            yield from edge
            for page_number in self._orphan_pages(table):
                yield from walk(self.pages, page_number)
                yield from edge

    def index(self, name: str) -> Iterator[Row | None]:
        """Yields an index's entries, with None wherever some are missing."""
        return walk(self.pages, self._roots.get(name, 0))

    def _orphan_pages(self, table: Table) -> list[int]:
        known = set(self._roots.values())
        return [
            page_number
            for page_number, row in self._first_rows.items()
            if page_number not in known and row and table.fits(row)
        ]

    @cached_property
    def _first_rows(self) -> dict[int, Row | None]:
        return {
            page_number: next(filter(None, walk(self.pages, page_number)), None)
            for page_number in sorted(unreferenced_pages(self.pages))
        }
