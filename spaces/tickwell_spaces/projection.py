"""Projections, as in MongoDB: the fields to keep (1) or the fields to leave out (0 or -1). `id` always stays."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from tickwell_spaces import values
from tickwell_spaces.filters import wrong
from tickwell_spaces.values import Json

_Tree: TypeAlias = "dict[str, _Tree | None]"
"""The named paths, by segment. None marks the end of one."""


class Projection:
    def __init__(self, marks: Mapping[str, int], segments: Callable[[str], list[str]]) -> None:
        modes = {mark > 0 for path, mark in marks.items() if path != "id" or len(marks) == 1}
        if len(modes) > 1:
            raise wrong("A projection lists the fields to keep (1) or the fields to leave out (0), not both.")
        self._keep = True in modes
        self._tree: _Tree = {"id": None} if self._keep else {}
        for path in marks.keys() - {"id"}:
            _plant(self._tree, segments(path))

    def apply(self, doc: str) -> str:
        return values.dump(self._cut(values.load(doc), self._tree)) if self._tree else doc

    def _cut(self, value: Json, tree: _Tree) -> Json:
        if isinstance(value, list):
            return [self._cut(item, tree) for item in value if isinstance(item, dict | list) or not self._keep]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, item in value.items():
            if (branch := tree.get(key)) and isinstance(item, dict | list):
                kept[key] = self._cut(item, branch)
            elif (key in tree and not branch) == self._keep:
                kept[key] = item
        return kept


def _plant(tree: _Tree, segments: list[str]) -> None:
    first, *rest = segments
    if not rest:
        tree[first] = None
    elif (branch := tree.setdefault(first, {})) is not None:
        _plant(branch, rest)
