"""Runs queries: a filter, an order, a window and a projection over one dataset."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypeAlias

from pydantic import Field

from tickwell_spaces import rows, values
from tickwell_spaces.connection import SqlError
from tickwell_spaces.errors import BadInput, TooLarge, Unavailable, excerpt
from tickwell_spaces.filters import Compiler, invalid_query
from tickwell_spaces.layout import Shape
from tickwell_spaces.models import Model
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.values import Fields, Json

ORIGIN = "$origin"
"""The hidden field that says who last wrote a record."""

_Count = Annotated[int, Field(ge=0, lt=2**62)]
_TYPE_ORDER = (
    "WHEN 'integer' THEN 1 WHEN 'real' THEN 1 WHEN 'text' THEN 2 WHEN 'object' THEN 3 WHEN 'array' THEN 4 "
    "WHEN 'false' THEN 5 WHEN 'true' THEN 5 ELSE 0"
)

_Tree: TypeAlias = "dict[str, _Tree | None]"
"""The named paths, by segment. None marks the end of one."""


class Projection:
    """Cuts a record to the fields to keep (1), or drops those to leave out (0 or -1), as in MongoDB.

    `id` always stays.
    """

    def __init__(self, marks: Mapping[str, int], segments: Callable[[str], list[str]]) -> None:
        modes = {mark > 0 for path, mark in marks.items() if path != "id" or len(marks) == 1}
        if len(modes) > 1:
            raise invalid_query("A projection lists the fields to keep (1) or the fields to leave out (0), not both.")
        self._keep = True in modes
        self._tree: _Tree = {"id": None} if self._keep else {}
        for path in marks.keys() - {"id"}:
            _add_path(self._tree, segments(path))

    def apply(self, doc: str) -> str:
        return values.dump(self._project(values.load(doc), self._tree)) if self._tree else doc

    def _project(self, value: Json, tree: _Tree) -> Json:
        if isinstance(value, list):
            return [self._project(item, tree) for item in value if isinstance(item, dict | list) or not self._keep]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, item in value.items():
            if (branch := tree.get(key)) and isinstance(item, dict | list):
                kept[key] = self._project(item, branch)
            elif (key in tree and not branch) == self._keep:
                kept[key] = item
        return kept


def _add_path(tree: _Tree, segments: list[str]) -> None:
    first, *rest = segments
    if not rest:
        tree[first] = None
    elif (branch := tree.setdefault(first, {})) is not None:
        _add_path(branch, rest)


class Query(Model):
    filter: dict[str, Any] | None = None
    sort: Annotated[list[str], Field(max_length=16)] | None = None
    limit: _Count | None = None
    offset: _Count = 0
    include_total: bool = False
    include_deleted: bool = False
    include_origin: bool = False
    projection: dict[str, int | bool] | None = None

    @property
    def is_lookup(self) -> bool:
        """Whether the query asks for one record by its id, and so takes an instant."""
        return self.filter is not None and self.filter.keys() == {"id"} and isinstance(self.filter["id"], str)


class Hit(NamedTuple):
    id: str
    seq: int
    doc: str


@dataclass(frozen=True)
class Page:
    hits: list[Hit]
    total: int | None
    has_next: bool | None

    @property
    def records(self) -> list[Fields]:
        return [values.load_fields(hit.doc) for hit in self.hits]

    def records_json(self) -> str:
        """Returns the records as a JSON array. It joins their stored text, so a large reply is never parsed."""
        return f"[{','.join(hit.doc for hit in self.hits)}]"


def run(
    snapshot: Snapshot,
    dataset: Dataset,
    query: Query,
    only: Collection[str] | None,
    bytes_max: int,
    abandoned: Callable[[], bool],
    annotate: Callable[[str], str] = str,
) -> Page:
    """Runs a query within its limits. `only` narrows it to these ids, and `annotate` may add to each record's JSON."""
    seconds_max = snapshot.layout.bounds.query_seconds_max
    deadline = time.monotonic() + seconds_max
    snapshot.sql.set_progress_handler(lambda: abandoned() or time.monotonic() > deadline, 20_000)
    try:
        return _run(snapshot, dataset, query, only, bytes_max, annotate)
    except SqlError:
        if abandoned():
            raise Unavailable("store.closed", "The device is stopping. Ask again once it is back.") from None
        if time.monotonic() > deadline:
            raise BadInput("query.too_slow", f"The query ran for over {seconds_max:g} s. Narrow its filter.") from None
        raise
    finally:
        snapshot.sql.set_progress_handler(None, 0)


def _run(
    snapshot: Snapshot,
    dataset: Dataset,
    query: Query,
    only: Collection[str] | None,
    bytes_max: int,
    annotate: Callable[[str], str],
) -> Page:
    sql, layout = snapshot.sql, snapshot.layout
    # Tombstones have no index keys, and a lookup by id needs none.
    shape = Shape() if query.include_deleted or only is not None else layout.shape(dataset.name)
    columns = {"id": "records.id", shape.group_by: "group_key", shape.order_by: "order_key"}
    compiler = Compiler(layout.bounds, {path: column for path, column in columns.items() if path})
    projection = Projection(query.projection or {}, compiler.segments)

    space, object_id, name = map(compiler.bind, dataset)
    conditions = [
        f"dataset = (SELECT dataset FROM datasets WHERE space = {space} AND object = {object_id} AND name = {name})",
        compiler.condition(query.filter or {}),
    ]
    if shape.order_by:
        conditions.append("order_key IS NOT NULL")
    elif not query.include_deleted:
        conditions.append("deleted IS NULL")
    if only is not None:
        conditions.append(f"records.id IN (SELECT value FROM json_each({compiler.bind(values.dump(list(only)))}))")
    source = f"FROM records WHERE {' AND '.join(conditions)}"

    window = f"LIMIT {-1 if query.limit is None else query.limit + 1} OFFSET {query.offset}"
    wanted = "id, seq, doc" + (", deleted, state" if query.include_origin else "")
    statement = f"SELECT {wanted} {source} ORDER BY {_order(compiler, shape, query.sort or [])} {window}"
    hits: list[Hit] = []
    size, has_next = 0, False
    for record_id, seq, doc, *rest in sql.execute(statement, compiler.parameters):
        if len(hits) == query.limit:
            has_next = True
            break
        shown = projection.apply(annotate(doc))
        if rest:
            origin = rows.decode(record_id, rest[0], doc, rest[1]).fields.get(ORIGIN)
            shown = values.dump(values.load_fields(shown) | {ORIGIN: origin})
        hits.append(Hit(record_id, seq, shown))
        size += len(shown) if shown.isascii() else len(shown.encode())
        if size > bytes_max:
            limit = f"{bytes_max:,} bytes" if bytes_max % 2**20 else f"{bytes_max >> 20} MiB"
            message = f"The result is over {limit}. Page it with limit and offset, or add a projection."
            raise TooLarge("query.too_large", message)

    total = sql.execute(f"SELECT count(*) {source}", compiler.parameters).fetchone()[0] if query.include_total else None
    return Page(hits, total, has_next if query.limit is not None or query.include_total else None)


def _order(compiler: Compiler, shape: Shape, sort: list[str]) -> str:
    """Returns the SQL of a total order, so that pages never overlap.

    Ties go by id or, on the indexed order, by arrival.
    """
    terms = []
    for key in sort or [shape.order_by or "id"]:
        path, direction = key.removeprefix("-"), "DESC" if key.startswith("-") else "ASC"
        if path != path.strip() or path.startswith("+"):
            raise invalid_query(f"Cannot sort by {excerpt(key)}. Write a field's name, with - in front for descending.")
        if shape.order_by in (path, f"{path}.$date"):
            terms.append(f"order_key {direction}")
            if len(sort) <= 1:
                return f"{terms[0]}, seq {direction}"
        elif path == "id":
            return ", ".join([*terms, f"records.id {direction}"])
        else:
            value = compiler.at(compiler.segments(path))
            terms += [f"CASE {value.type} {_TYPE_ORDER} END {direction}", f"{value.content} {direction}"]
    return ", ".join([*terms, "records.id"])
