"""What a query means, in plain Python. It shares no code with the store."""

import operator
import re

from pydantic_core import to_json

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_RANKS = {type(None): 0, int: 1, float: 1, str: 2, dict: 3, list: 4, bool: 5}


def equal(a, b):
    if _RANKS[type(a)] != _RANKS[type(b)]:
        return False
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(equal(a[key], b[key]) for key in a)
    if isinstance(a, list):
        return len(a) == len(b) and all(map(equal, a, b))
    return a == b


def matches(doc, filter_):
    return all(_clause(doc, key, operand) for key, operand in filter_.items())


def ordered(docs, sort):
    """Sorts documents. Ties keep the order that they came in."""
    for key in reversed(sort):
        docs = sorted(docs, key=lambda doc, key=key: _sort_key(doc, key.removeprefix("-")), reverse=key[0] == "-")
    return docs


def _clause(doc, key, operand):
    match key:
        case "$and":
            return all(matches(doc, part) for part in operand)
        case "$or":
            return any(matches(doc, part) for part in operand)
        case "$nor":
            return not any(matches(doc, part) for part in operand)
        case "$not":
            return not matches(doc, operand)
    has_operators = isinstance(operand, dict) and any(name.startswith("$") for name in operand)
    return _holds(_reached(doc, key.split(".")), operand if has_operators else {"$eq": operand})


def _reached(value, segments):
    if not segments:
        return [value]
    key, *rest = segments
    if isinstance(value, dict):
        return _reached(value[key], rest) if key in value else []
    if not isinstance(value, list):
        return []
    if re.fullmatch("[0-9]+", key):
        return _reached({str(index): item for index, item in enumerate(value)}, segments)
    return [found for item in value if isinstance(item, dict) for found in _reached(item, segments)]


def _holds(reached, operators):
    candidates = reached + [item for value in reached if isinstance(value, list) for item in value]

    def has(operand):
        return (operand is None and not reached) or any(equal(value, operand) for value in candidates)

    def test(name, operand):
        match name:
            case "$eq" | "$ne":
                return has(operand) == (name == "$eq")
            case "$in" | "$nin":
                return any(map(has, operand)) == (name == "$in")
            case "$all":
                return bool(operand) and all(map(has, operand))
            case "$exists":
                return bool(reached) == operand
            case "$size":
                return any(isinstance(value, list) and len(value) == operand for value in reached)
            case "$regex":
                return any(isinstance(value, str) and re.search(operand, value) for value in candidates)
            case "$not":
                return not _holds(reached, operand)
        alike = [value for value in candidates if _RANKS[type(value)] == _RANKS[type(operand)]]
        return any(_ORDERINGS[name](value, operand) for value in alike)

    return all(test(name, operand) for name, operand in operators.items())


def _sort_key(value, path):
    """Ranks types as MongoDB does. A sort goes through objects only, and orders objects and arrays by their text."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return _RANKS[type(value)], to_json(value) if isinstance(value, dict | list | None) else value
