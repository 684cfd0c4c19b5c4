"""Finds what is wrong with a program, and executes none of it. Runs only in a worker."""

import ast
import re
from collections.abc import Iterator, Mapping

import starlark as sl

from tickwell.sandbox import syntax
from tickwell.sandbox.faults import Fault, hint
from tickwell.sandbox.linker import Linked, Linker
from tickwell.sandbox.program import Program, Source
from tickwell.sandbox.protocol import Finding, WantsModule

_UNDEFINED = re.compile(r"Variable `(\w+)` not found")
_UNDEFINED_MAX = 50


def lint(linker: Linker, program: Program, predefined: list[str]) -> list[Finding] | WantsModule:
    """Returns the findings in order of line, or a module that must be linked first.

    `predefined` holds the names that a direct run defines, and a trigger does not.
    """
    source, broken = program.sources[program.entry], dict[tuple[str, str], str]()
    try:
        linked = linker.link(program, broken)
    except (sl.StarlarkError, Fault) as error:
        return [_error(source, error if isinstance(error, Fault) else Fault.parse(str(error)))]
    uses = list(_uses(source))
    for _, spec in uses:
        if spec not in program.uses.get(source.name, {}):
            return WantsModule(source.name, spec)
    findings = [
        *_undefined_names(linker, source, linked, predefined),
        *_broken_uses(source, uses, broken),
        *_warnings(linker, source),
    ]
    return sorted(findings, key=lambda finding: finding.line)


def _error(source: Source, fault: Fault) -> Finding:
    lines = syntax.normalize(source.text).split("\n")
    line = min(fault.frames[-1].line, len(lines)) if fault.frames else 1
    return Finding(line, "error", fault.short_message, hint(fault.message, lines[line - 1].strip()[:200]))


def _uses(source: Source) -> Iterator[tuple[int, str]]:
    tree = syntax.parse(syntax.normalize(source.text))
    assert isinstance(tree, ast.Module)  # The source has been linked.
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="use"), args=[ast.Constant(value=str(spec))]):
                yield node.lineno, spec


def _broken_uses(
    source: Source, uses: list[tuple[int, str]], broken: Mapping[tuple[str, str], str]
) -> Iterator[Finding]:
    for line, spec in uses:
        if reason := broken.get((source.name, spec)):
            yield Finding(line, "error", reason)


def _undefined_names(linker: Linker, source: Source, linked: Linked, predefined: list[str]) -> Iterator[Finding]:
    """Yields a finding for each undefined name.

    The interpreter stops at the first, so each one is defined in order to find the next.
    """
    known = [] if linked.outline.has_main else ["args", *predefined]
    for _ in range(_UNDEFINED_MAX):
        try:
            linker.check_names(source, linked, known)
        except Fault as fault:
            finding, undefined = _error(source, fault), _UNDEFINED.match(fault.message)
        else:
            return
        if undefined and undefined[1] in predefined:
            message = f"`{undefined[1]}` is defined only under `tickwell run`; to deploy this, read it from args"
            finding = Finding(finding.line, "warning", message)
        yield finding
        if not undefined:
            return
        known.append(undefined[1])


def _warnings(linker: Linker, source: Source) -> Iterator[Finding]:
    for found in linker.parse_guest(source).lint():
        if found.severity != sl.EvalSeverity.Disabled:
            yield Finding(found.resolved_location.span.begin.line + 1, "warning", found.problem)
