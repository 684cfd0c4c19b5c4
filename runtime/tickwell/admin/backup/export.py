"""Everything in an account's spaces, as plain JSON Lines. The account's own records (devices, roster) stay out.

It is read a page at a time, so a slow reader holds nothing up. Each record appears once, as it was at some moment.
"""

from collections.abc import AsyncIterator
from functools import partial

from tickwell_spaces import catalog, values
from tickwell_spaces.record import Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.store import Store
from tickwell_spaces.values import Fields

VERSION = 1

WITHHELD = frozenset(["secrets", "agent_secrets"])
"""Datasets that never leave in the clear, on any object."""

_PAGE_CHARS = 256 << 10


async def lines(store: Store, now: float) -> AsyncIterator[str]:
    """Yields the export in pieces, each of some whole lines."""
    yield _line({"type": "export", "version": VERSION, "exportedAt": values.date(now), "hasEnd": True})
    for space in await store.read(catalog.list_spaces):
        yield _line({"type": "space", "space": space.id, "name": space.name})
        for number, dataset in await store.read(partial(_datasets, space.id)):
            after: str | None = ""
            while after is not None:
                text, after = await store.read(partial(_page, number, dataset, after))
                yield text
    yield _line({"type": "end"})


def _datasets(space: str, snapshot: Snapshot) -> list[tuple[int, Dataset]]:
    statement = "SELECT dataset, object, name FROM datasets WHERE space = ? ORDER BY object, name"
    found = snapshot.sql.execute(statement, (space,))
    return [(number, Dataset(space, object_id, name)) for number, object_id, name in found if name not in WITHHELD]


def _page(number: int, dataset: Dataset, after: str, snapshot: Snapshot) -> tuple[str, str | None]:
    """Returns a page of a dataset's lines, and its last id if there may be more."""
    statement = "SELECT id, doc FROM records WHERE dataset = ? AND id > ? AND deleted IS NULL ORDER BY id"
    page, chars = [], 0
    for record_id, doc in snapshot.sql.execute(statement, (number, after)):
        fields = {name: value for name, value in values.load_fields(doc).items() if name != "id"}
        if dataset.object_id:
            where: Fields = {"space": dataset.space, "objectId": dataset.object_id, "dataset": dataset.name}
            page.append(_line({"type": "record", **where, "id": record_id, "fields": fields}))
        else:  # The space's catalog of its objects.
            page.append(_line({"type": "object", "space": dataset.space, "objectId": record_id, **fields}))
        if (chars := chars + len(page[-1])) >= _PAGE_CHARS:
            return "".join(page), record_id
    return "".join(page), None


def _line(value: Fields) -> str:
    return values.dump(value) + "\n"
