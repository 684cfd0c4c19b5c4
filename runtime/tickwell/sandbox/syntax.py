"""Finds what a source defines, and corrects what the interpreter gets silently wrong. Runs only in a worker.

The binding exposes no syntax tree, but Starlark's grammar is a subset of Python's, so Python's parser supplies one.
A correction is spliced into the line that needs it, so line numbers stay true:

    a << b              overflows at 32 bits        →  (a << 32 << b >> 32)
    f"{x}"              rounds a float              →  (lambda x: f"{x}")(_tickwell_shown(x))
    "%s" % x            rounds a float              →  "%s" % _tickwell_percent("s", (x))
    "{}".format(x)      rounds a float              →  "{}".format(_tickwell_shown(x))
    x: str              is evaluated, and refused   →  x: (None)
    def f(): return x   is inlined, losing its line →  def f(): _tickwell_line = 0; return x

Python's versions differ in how they read an f-string and in how deep a tree they build, so both are decided here.
"""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from tickwell import limits

_SHIFT = re.compile(rb"(?:#.*\n|[^<#])*+<<")
_COMMENT_OR_STRING = re.compile(
    rb"""\#[^\n]* | (?P<f>\bfr?)? (?P<quote>'{3}|"{3}|'|") (?P<body>(?:\\.|(?!(?P=quote)).)*+) (?P=quote)?""",
    re.S | re.X,
)
_ESCAPE = re.compile(r"\\(?:(?P<hex>x\w{2}|u\w{4}|U\w{8})|(?P<octal>[0-7]{1,3})|(?P<other>[^{}]))")
_FIELD = re.compile(r"\{\{|\{(\w+)(!r)?")
_TOO_DEEP = f"the source is nested too deeply; the limit is {limits.source_depth_max:,}, so split a long chain"


class Outline(NamedTuple):
    text: str
    """The corrected source. The last expression of a loose script is wrapped, so that it yields JSON."""
    names: list[str]
    """Public names that the top level binds."""
    has_main: bool
    is_script: bool
    is_constant: bool
    """Whether the top level defines only functions and immutable values, so that one frozen copy serves every run."""
    tool: str | None
    """The source's docstring, if it sets `__any_tool__ = True`."""


class Unsupported(Exception):
    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message


def normalize(text: str) -> str:
    """Removes a byte order mark and normalizes line ends, which differ between editors."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def parse(text: str) -> ast.Module | Unsupported:
    """Returns the source's tree, with its f-strings blank, or else the syntax error.

    Raises for a depth that could crash the interpreter's parser.
    """
    try:
        tree = ast.parse(_COMMENT_OR_STRING.sub(_blank_f_string, text.encode()).decode(), feature_version=(3, 11))
    except (RecursionError, MemoryError):
        raise Unsupported(1, _TOO_DEEP) from None
    except (SyntaxError, ValueError) as error:
        refusal = Unsupported(getattr(error, "lineno", None) or 1, getattr(error, "msg", str(error)))
        if "too many" in refusal.message:
            raise refusal from None
        return refusal
    if _depth(tree) > limits.source_depth_max:
        raise Unsupported(1, _TOO_DEEP)
    return tree


def _blank_f_string(found: re.Match[bytes]) -> bytes:
    """Replaces an f-string's content with spaces, but for its line breaks, so that nothing moves."""
    if not found["f"]:
        return found[0]
    blank = re.sub(rb"(?!\\\n)[^\n]", b" ", found["body"])
    return found["f"] + found["quote"] + blank + found.string[found.end("body") : found.end()]


def _f_string_names(literal: str) -> list[str]:
    """Returns the names that a valid f-string shows, except those with `!r`. The interpreter reads escapes first."""
    fields = _FIELD.findall(literal if literal.startswith("fr") else _ESCAPE.sub(_unescape, literal))
    return sorted({name for name, _ in fields if name} - {name for name, as_repr in fields if as_repr})


def _unescape(escape: re.Match[str]) -> str:
    """Returns the character of an escape. Only names and braces matter, so one such as a tab's becomes a space."""
    if escape["other"]:
        return "" if escape["other"] == "\n" else " "
    return chr(int(escape["hex"][1:], 16) if escape["hex"] else int(escape["octal"], 8))


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth


def outline(text: str, tree: ast.Module, as_entry: bool) -> Outline:
    names = [name for name in dict.fromkeys(_bound_names(tree.body)) if not name.startswith("_")]
    has_main = "main" in names
    if has_main:
        _refuse_calling_main(tree)
    if has_main and as_entry:
        _refuse_main_without_args(tree)
    last = tree.body[-1] if tree.body else None
    is_script = not has_main and isinstance(last, ast.Expr)
    splicer = _Splicer(text)
    if as_entry and is_script and last:
        splicer.wrap(last, "_tickwell_encode((", "))")
    for node in _walk(tree):
        _correct(node, splicer)
    corrected = splicer.result() + ("" if as_entry and is_script else "\nNone")
    return Outline(corrected, names, has_main, is_script, all(map(_is_constant, tree.body)), _tool_description(tree))


def _tool_description(tree: ast.Module) -> str | None:
    is_tool, docstring = False, ast.get_docstring(tree)
    for statement in tree.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="__any_tool__")], value=value):
                is_tool = isinstance(value, ast.Constant) and value.value is True
            case ast.FunctionDef(name="main"):
                docstring = docstring or ast.get_docstring(statement)
    return (docstring or "") if is_tool else None


def _walk(tree: ast.AST) -> Iterator[ast.AST]:
    """Yields every node, parents before children."""
    stack = [tree]
    while stack:
        yield (node := stack.pop())
        stack += ast.iter_child_nodes(node)


def _bound_names(statements: list[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        match statement:
            case ast.FunctionDef(name=name):
                yield name
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                stored = (n for n in ast.walk(target) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
                yield from (node.id for node in stored)
            case ast.If():
                yield from sorted(set.intersection(*(set(_bound_names(branch)) for branch in _branches(statement))))


def _branches(statement: ast.If) -> Iterator[list[ast.stmt]]:
    """Yields the body of the `if`, of each `elif` and of the `else`. A chain may be too long for recursion."""
    rest: list[ast.stmt] = [statement]
    while len(rest) == 1 and isinstance(branch := rest[0], ast.If):
        yield branch.body
        rest = branch.orelse
    yield rest


def _refuse_calling_main(tree: ast.Module) -> None:
    for statement in tree.body:
        for node in () if isinstance(statement, ast.FunctionDef) else ast.walk(statement):
            match node:
                case ast.Call(func=ast.Name(id="main")):
                    raise Unsupported(node.lineno, "tickwell calls main itself, so this call would run it twice")


def _refuse_main_without_args(tree: ast.Module) -> None:
    """Refuses a `main` with no parameter. The interpreter would blame tickwell's call, which is on no line."""
    for statement in tree.body:
        match statement:
            case ast.FunctionDef(name="main", args=ast.arguments(posonlyargs=[], args=[], vararg=None)):
                raise Unsupported(statement.lineno, "main has no parameter for the run's args")


def _is_constant(node: ast.AST | None) -> bool:
    match node:
        case None | ast.Constant() | ast.Call(func=ast.Name(id="use"), args=[ast.Constant()]):
            return True
        case ast.Expr(value=value) | ast.Assign(value=value):
            return _is_constant(value)
        case ast.Tuple(elts=items):
            return all(map(_is_constant, items))
        case ast.FunctionDef(args=arguments):
            return all(map(_is_constant, [*arguments.defaults, *arguments.kw_defaults]))
    return False


def _correct(node: ast.AST, splicer: "_Splicer") -> None:
    match node:
        case ast.BinOp(op=ast.LShift(), left=left):
            splicer.wrap(node, "(", " >> 32)")
            splicer.insert_after_shift(left, " 32 <<")
        case ast.AugAssign(op=ast.LShift()):
            raise Unsupported(node.lineno, "`<<=` overflows at 32 bits here; write `x = x << n`")
        case ast.JoinedStr():
            if names := _f_string_names(splicer.read(node)):
                shown = ", ".join(f"_tickwell_shown({name})" for name in names)
                splicer.wrap(node, f"(lambda {', '.join(names)}: ", f")({shown})")
        case ast.BinOp(op=ast.Mod(), left=ast.Constant(value=str(template)), right=right):
            if (
                "s" in (conversions := "".join(re.findall(r"%(.)", template)).replace("%", ""))
                and conversions.isalpha()
            ):
                splicer.wrap(right, f'_tickwell_percent("{conversions}", (', "))")
        case ast.Call(func=ast.Attribute(attr="format", value=ast.Constant(value=str(template)))):
            for argument in [] if "!r" in template else [*node.args, *(k.value for k in node.keywords if k.arg)]:
                if not isinstance(argument, ast.Starred):
                    splicer.wrap(argument, "_tickwell_shown(", ")")
        case ast.arg(annotation=ast.expr() as annotation) | ast.AnnAssign(annotation=annotation):
            splicer.replace(annotation, "None")
        case ast.FunctionDef(returns=returns, body=body):
            if returns:
                splicer.replace(returns, "None")
            match [statement for statement in body if not isinstance(statement, ast.Pass) and not _is_text(statement)]:
                case [ast.Return() as only]:
                    splicer.wrap(only, "_tickwell_line = 0; ", "")


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class _Splicer:
    """Collects insertions. Python's columns count UTF-8 bytes. Outer wraps must be asked for before inner ones."""

    def __init__(self, text: str) -> None:
        self._data = bytearray(text.encode())
        self._line_starts = [0, 0, *accumulate(len(line) + 1 for line in self._data.split(b"\n"))]
        self._insertions: list[tuple[int, int, str]] = []

    def read(self, node: ast.expr) -> str:
        return self._data[self._start(node) : self._end(node)].decode()

    def wrap(self, node: ast.expr | ast.stmt, before: str, after: str) -> None:
        order = len(self._insertions) + 1
        self._insertions.append((self._start(node), order, before))
        self._insertions.append((self._end(node), -order, after))

    def replace(self, node: ast.expr, text: str) -> None:
        """Replaces a node with `text`. The node is blanked, but for its line breaks, so that nothing moves."""
        span = slice(self._start(node), self._end(node))
        self._data[span] = re.sub(rb"[^\n]", b" ", self._data[span])
        self.wrap(node, f"({text}", ")")

    def insert_after_shift(self, left: ast.expr, text: str) -> None:
        operator = _SHIFT.match(self._data, self._end(left))
        assert operator
        self._insertions.append((operator.end(), 0, text))

    def result(self) -> str:
        pieces: list[bytes | bytearray] = []
        done = 0
        for position, _, text in sorted(self._insertions):
            pieces += [self._data[done:position], text.encode()]
            done = position
        return b"".join([*pieces, self._data[done:]]).decode()

    def _start(self, node: ast.expr | ast.stmt) -> int:
        return self._line_starts[node.lineno] + node.col_offset

    def _end(self, node: ast.expr | ast.stmt) -> int:
        assert node.end_lineno and node.end_col_offset is not None
        return self._line_starts[node.end_lineno] + node.end_col_offset
