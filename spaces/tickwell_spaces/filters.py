"""Compiles a MongoDB-style filter to a SQL condition on `records`.

A dotted path reaches any number of values, since it goes into every object of an array on its way (a numeric segment
picks one element instead). A test holds if it holds for a value reached, or for an element of one. Negations hold
when the test does not, so `$ne` matches a missing field. Values compare only with their own type.

In SQL a value is a pair of expressions, its JSON type and its content. All user text is bound, never spliced.
"""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from tickwell_spaces import regexes, values
from tickwell_spaces.connection import Sql
from tickwell_spaces.errors import BadInput, excerpt
from tickwell_spaces.layout import Bounds
from tickwell_spaces.values import Fields, Json

_ORDERINGS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_OPERATORS = "$eq $ne $gt $gte $lt $lte $in $nin $all $exists $size $regex $options $not"


class Value(NamedTuple):
    type: str
    content: str


_Test: TypeAlias = Callable[[Value], str]


def register_functions(sql: Sql) -> None:
    def search(pattern: bytes, text: bytes | None) -> bool:
        """Returns whether the pattern is found. It takes blobs, since the driver cuts a text at its first NUL."""
        return text is not None and _regex(pattern).search(text) is not None

    def among(text: str, candidates: str) -> bool:
        return _canonical(values.load(text)) in _canonical_set(candidates)

    sql.create_function("regex_search", 2, search, deterministic=True)
    sql.create_function("json_among", 2, among, deterministic=True)


_regex = lru_cache(maxsize=64)(regexes.compiled)


def _canonical(value: Json) -> object:
    """Returns a hashable form that is equal where `values.same` is true."""
    if isinstance(value, dict):
        return frozenset((key, _canonical(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("list", *map(_canonical, value))
    return ("bool", value) if isinstance(value, bool) else value


@lru_cache(maxsize=16)
def _canonical_set(candidates: str) -> frozenset[object]:
    return frozenset(map(_canonical, json.loads(candidates)))


def matches(sql: Sql, bounds: Bounds, filter_: Fields, doc: str) -> bool:
    """Returns whether one record, given as the JSON that a query would show, passes a filter."""
    if not filter_:
        return True
    compiler = Compiler(bounds, {})
    statement = f"SELECT 1 FROM (SELECT {compiler.bind(doc)} AS doc) WHERE {compiler.condition(filter_)}"
    return sql.execute(statement, compiler.parameters).fetchone() is not None


def invalid_query(message: str) -> BadInput:
    return BadInput("query.invalid", message)


class Compiler:
    def __init__(self, bounds: Bounds, columns: Mapping[str, str]) -> None:
        """`columns` maps each path that is known to hold a scalar to its indexed column."""
        self.parameters: dict[str, object] = {}
        self._bounds, self._columns = bounds, columns
        self._terms = self._aliases = 0

    def bind(self, value: object) -> str:
        name = f"p{len(self.parameters)}"
        self.parameters[name] = value
        return f":{name}"

    def segments(self, path: str) -> list[str]:
        segments = path.split(".")
        if "" in segments or "\0" in path:
            raise invalid_query(f"{excerpt(path)} is not a field path. Write one like spec.at.")
        if len(segments) > self._bounds.path_segments_max:
            raise invalid_query(f"The path {excerpt(path)} has more than {self._bounds.path_segments_max} parts.")
        return segments

    def at(self, keys: list[str]) -> Value:
        """Returns the SQL for the value under these keys, through objects only."""
        path = self.bind("$" + "".join("." + json.dumps(key, ensure_ascii=False) for key in keys))
        return Value(f"json_type(doc, {path})", f"json_extract(doc, {path})")

    def condition(self, filter_: Json) -> str:
        if not isinstance(filter_, dict):
            raise invalid_query(f'A filter is an object, such as {{"kind": "once"}}, not {excerpt(filter_)}.')
        return _all([self._clause(key, operand) for key, operand in filter_.items()])

    def _clause(self, key: str, operand: Json) -> str:
        if key in ("$and", "$or", "$nor"):
            if not isinstance(operand, list) or not operand:
                raise invalid_query(f"{key} takes a list of one or more filters.")
            self._count_terms(len(operand))
            parts = [self.condition(part) for part in operand]
            return _all(parts) if key == "$and" else _any(parts) if key == "$or" else _not(_any(parts))
        if key == "$not":
            return _not(self.condition(operand))
        if key.startswith("$"):
            raise invalid_query(f"{excerpt(key)} cannot start a filter. Use a field name, $and, $or, $nor or $not.")
        self.segments(key)  # Refused even where no operator looks at the path, as with an empty $all.
        return self._operators(key, operand if _holds_operators(operand) else {"$eq": operand})

    def _operators(self, path: str, operators: Json) -> str:
        assert isinstance(operators, dict)
        if "$options" in operators and "$regex" not in operators:
            raise invalid_query("$options needs a $regex beside it.")
        return _all([self._operator(path, name, operators) for name in operators if name != "$options"])

    def _operator(self, path: str, name: str, operators: Fields) -> str:
        self._count_terms(1)
        match name, operators[name]:
            case "$eq", operand:
                return self._among(path, [operand])
            case "$ne", operand:
                return _not(self._among(path, [operand]))
            case "$in", list(operands):
                return self._among(path, operands)
            case "$nin", list(operands):
                return _not(self._among(path, operands))
            case "$all", list(operands):
                self._count_terms(len(operands))
                return _all([self._among(path, [operand]) for operand in operands]) if operands else "0"
            case "$in" | "$nin" | "$all", operand:
                raise invalid_query(f"{name} takes a list, not {excerpt(operand)}.")
            case "$exists", operand if operand in (True, False):
                return self._exists(path) if operand else _not(self._exists(path))
            case "$exists", operand:
                raise invalid_query(f"$exists takes true or false, not {excerpt(operand)}.")
            case "$size", operand:
                return self._size(path, operand)
            case "$regex", operand:
                return self._search(path, operand, operators.get("$options", ""))
            case "$not", operand if _holds_operators(operand):
                return _not(self._operators(path, operand))
            case "$not", _:
                raise invalid_query(
                    '$not on a field takes operators, such as {"$not": {"$gt": 5}}. For a value, use $ne.'
                )
            case _, operand if name in _ORDERINGS:
                return self._compare(path, name, operand)
        raise invalid_query(f"{excerpt(name)} is not an operator. Use one of {_OPERATORS}.")

    def _among(self, path: str, operands: list[Json]) -> str:
        """Compiles a test that the path holds one of the operands. Each type of them costs one test, however many."""
        operands = [
            {"$date": values.date_text(o["$date"])} if _is_date(o) and isinstance(o, dict) else o for o in operands
        ]
        texts = self._choice([o for o in operands if isinstance(o, str)])
        numbers = self._choice([o for o in operands if _is_number(o)])
        if path in self._columns and None not in operands and all(isinstance(o, str) for o in operands):
            return f"{self._columns[path]} {texts}" if texts else "0"
        words = sorted({f"'{values.dump(o)}'" for o in operands if o is None or isinstance(o, bool)})
        nested = [o for o in operands if isinstance(o, dict | list)]
        bound = self.bind(values.dump(nested)) if nested else None

        def test(value: Value) -> str:
            kind, content = value
            tests = [
                texts and f"({kind} = 'text' AND {content} {texts})",
                numbers and f"({kind} IN ('integer', 'real') AND {content} {numbers})",
                words and f"{kind} IN ({', '.join(words)})",
                bound and f"CASE WHEN {kind} IN ('object', 'array') THEN json_among({content}, {bound}) END",
            ]
            return _any([part for part in tests if isinstance(part, str) and part])

        found = self._test_path(path, self._or_element(test))
        return _any([found, _not(self._exists(path))]) if None in operands else found

    def _choice(self, scalars: list[Any]) -> str:
        if len(scalars) > 1:
            return f"IN (SELECT value FROM json_each({self.bind(values.dump(scalars))}))"
        return f"= {self.bind(scalars[0])}" if scalars else ""

    def _compare(self, path: str, name: str, operand: Json) -> str:
        if isinstance(operand, dict) and _is_date(operand):
            path, operand = f"{path}.$date", values.date_text(operand["$date"])
        if not isinstance(operand, str) and not _is_number(operand):
            raise invalid_query(f"{name} takes a number, a string or a $date, not {excerpt(operand)}.")
        types = "'text'" if isinstance(operand, str) else "'integer', 'real'"
        relation = f"{_ORDERINGS[name]} {self.bind(operand)}"
        return self._test_path(path, self._or_element(lambda v: f"({v.type} IN ({types}) AND {v.content} {relation})"))

    def _exists(self, path: str) -> str:
        return self._test_path(path, lambda value: f"coalesce({value.type}, '') != ''")

    def _size(self, path: str, size: Json) -> str:
        if type(size) is not int or size < 0:
            raise invalid_query(f"$size takes a whole number, not {excerpt(size)}.")
        return self._test_path(path, lambda v: f"json_array_length({_if_type(v, 'array')}) = {self.bind(size)}")

    def _search(self, path: str, pattern: Json, options: Json) -> str:
        if not isinstance(pattern, str) or not isinstance(options, str) or set(options) - set("ims"):
            raise invalid_query("$regex takes a string, and $options any of the letters i, m and s.")
        if len(pattern) > self._bounds.pattern_chars_max:
            raise invalid_query(
                f"$regex is over {self._bounds.pattern_chars_max:,} characters. For many values, use $in."
            )
        pattern = f"(?{options}){pattern}" if options else pattern
        try:
            _regex(pattern.encode())
        except regexes.BadPattern as cause:
            raise invalid_query(f"$regex {excerpt(pattern)} is not an RE2 pattern: {cause}.") from None
        bound = self.bind(pattern.encode())

        def test(value: Value) -> str:
            return f"regex_search({bound}, CAST({_if_type(value, 'text')} AS BLOB))"

        return self._test_path(path, self._or_element(test))

    def _or_element(self, test: _Test) -> _Test:
        def either(value: Value) -> str:
            if value.content in self._columns.values():
                return test(value)
            table, element = self._each(_if_type(value, "array"))
            return (
                f"({test(value)} OR ({value.type} = 'array' AND EXISTS (SELECT 1 FROM {table} WHERE {test(element)})))"
            )

        return either

    def _test_path(self, path: str, test: _Test) -> str:
        if column := self._columns.get(path):
            return test(Value(f"nullif(typeof({column}), 'null')", column))
        first, *rest = self.segments(path)
        value = self.at([first])
        tables, conditions = [], []
        for key in rest:
            if key.isascii() and key.isdigit():
                container = _if_type(value, "array", "object")
            else:
                kind, content = value
                listed = f"CASE {kind} WHEN 'array' THEN {content} WHEN 'object' THEN '[' || {content} || ']' END"
                table, element = self._each(listed)
                tables.append(table)
                container = _if_type(element, "object")
            table, value = self._each(container)
            tables.append(table)
            conditions.append(f"CAST(e{self._aliases}.key AS TEXT) = {self.bind(key)}")
        if not tables:
            return test(value)
        return f"EXISTS (SELECT 1 FROM {', '.join(tables)} WHERE {_all([*conditions, test(value)])})"

    def _each(self, container: str) -> tuple[str, Value]:
        self._aliases += 1
        alias = f"e{self._aliases}"
        return f"json_each({container}) AS {alias}", Value(f"{alias}.type", f"{alias}.value")

    def _count_terms(self, terms: int) -> None:
        self._terms += terms
        if self._terms > self._bounds.filter_terms_max:
            raise invalid_query(
                f"The filter has more than {self._bounds.filter_terms_max} terms. For many values, use $in."
            )


def _if_type(value: Value, *types: str) -> str:
    return f"CASE WHEN {value.type} IN ({', '.join(map(repr, types))}) THEN {value.content} END"


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_date(value: Json) -> bool:
    return isinstance(value, dict) and value.keys() == {"$date"}


def _holds_operators(value: Json) -> bool:
    return isinstance(value, dict) and not _is_date(value) and any(key.startswith("$") for key in value)


def _all(parts: list[str]) -> str:
    return f"({' AND '.join(parts)})" if parts else "1"


def _any(parts: list[str]) -> str:
    return f"({' OR '.join(parts)})" if parts else "0"


def _not(condition: str) -> str:
    """Negates a condition. A test of a missing value is NULL in SQL, and its negation must be true."""
    return f"(({condition}) IS NOT TRUE)"
