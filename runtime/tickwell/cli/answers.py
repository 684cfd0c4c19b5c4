"""Answers the effects of a program under `tickwell test`, from a saved trace or a written list. No I/O."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ConfigDict

from tickwell.cli.output import one_line
from tickwell.records.triggers.options import Limits
from tickwell_spaces import values
from tickwell_spaces.models import Model
from tickwell_spaces.values import Json

_ANSWER_OPTIONAL = re.compile(r"time\.sleep|state\.set|progress\.(start|tick|done|fail)")


class Mismatch(Exception):
    """Raised when the program does not do what its answers expect."""


class Answer(Model):
    """The result to give an effect. `input` narrows the calls that it fits; with `repeat` it can be used again."""

    effect: str
    input: Any = None
    output: Any = None
    error: str | None = None
    repeat: bool = False


class AnswerList(Model):
    """The contents of an `--answers` file."""

    answers: list[Answer]


class TracedModule(Model):
    model_config = ConfigDict(extra="ignore")

    name: str
    source: str


class TracedEffect(Answer):
    model_config = ConfigDict(extra="ignore")


class Trace(Model):
    """The parts of `tickwell trace --json` that a test needs."""

    model_config = ConfigDict(extra="ignore")

    status: str
    args: Any
    effects: list[TracedEffect]
    value: Any = None
    error: str | None = None
    globals: dict[str, Any] = {}
    limits: Limits = Limits()
    modules: list[TracedModule] = []


class ListAnswers:
    """Gives each effect the first unused answer that matches its name and input."""

    def __init__(self, answers: list[Answer]) -> None:
        self._unused = list(answers)

    def answer(self, position: int, effect: str, given: Json) -> Answer | None:
        for index, answer in enumerate(self._unused):
            if answer.effect == effect and (answer.input is None or _contains(given, answer.input)):
                return answer if answer.repeat else self._unused.pop(index)
        if _ANSWER_OPTIONAL.fullmatch(effect):
            return Answer(effect=effect)
        if named := [answer for answer in self._unused if answer.effect == effect]:
            unlike = _first_difference("input", named[0].input, given, partly=True)
            raise Mismatch(f"No answer fits effect {position}, {effect}: {unlike}")
        example = f'{{"effect": {json.dumps(effect)}, "output": …}}'
        raise Mismatch(f"Effect {position}, {effect}, has no answer. Add {example} to the list in --answers.")

    def check_end(self, count: int, value: Json, error: str | None) -> None:
        """Raises Mismatch if the program succeeded and left an answer unused."""
        if error is None and (unused := [answer.effect for answer in self._unused if not answer.repeat]):
            raise Mismatch(f"The program never asked for these answers: {', '.join(unused)}.")


class TraceAnswers:
    """Answers from a trace, and requires the same effects in the same order, with the same input and outcome."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._is_finished = trace, trace.status in ("ok", "error")

    def answer(self, position: int, effect: str, given: Json) -> Answer | None:
        """Returns the traced answer, or None past the last effect of an unfinished run."""
        if position > len(self._trace.effects):
            if self._is_finished:
                raise Mismatch(f"Effect {position}, {effect}, is not in the trace, which has {position - 1}.")
            return None
        traced = self._trace.effects[position - 1]
        if traced.effect != effect:
            raise Mismatch(f"Effect {position} is {effect}, and {traced.effect} was expected.")
        if not values.same(traced.input, given):
            raise Mismatch(f"Effect {position}, {effect}, differs: {_first_difference('input', traced.input, given)}")
        return traced

    def check_end(self, count: int, value: Json, error: str | None) -> None:
        """Raises Mismatch unless the program ended as the traced run did."""
        trace = self._trace
        if error is not None and (trace.error is None or _without_location(trace.error) != _without_location(error)):
            was = f"failed with: {_without_location(trace.error)}" if trace.error else "did not"
            raise Mismatch(f"The program fails, and the traced run {was}.")
        if count < len(trace.effects):
            raise Mismatch(f"The program ends before effect {count + 1} of the trace, {trace.effects[count].effect}.")
        if error is None and trace.status == "error":
            raise Mismatch(
                f"The program succeeds, and the traced run failed with: {_without_location(trace.error or '')}"
            )
        if trace.status == "ok" and not values.same(trace.value, value):
            raise Mismatch(f"The result differs: {_first_difference('value', trace.value, value)}")


def _contains(given: Json, wanted: Json) -> bool:
    return not any(_differences("", wanted, given, partly=True))


def _first_difference(name: str, expected: Json, got: Json, partly: bool = False) -> str:
    return next(_differences(name, expected, got, partly)) + "."


def _differences(path: str, expected: Json, got: Json, partly: bool) -> Iterator[str]:
    """Yields a description of each difference. With `partly`, `got` may have extra keys."""
    if isinstance(expected, dict) and isinstance(got, dict):
        for key in expected if partly else expected | got:
            if key in expected and key in got:
                yield from _differences(f"{path}.{key}", expected[key], got[key], partly)
            else:
                yield f"{path}.{key} is {'missing' if key in expected else 'new'}"
    elif isinstance(expected, list) and isinstance(got, list) and len(expected) == len(got):
        for index, (ours, theirs) in enumerate(zip(expected, got, strict=True)):
            yield from _differences(f"{path}[{index}]", ours, theirs, partly)
    elif not values.same(expected, got):
        yield f"{path} is {one_line(values.dump(got), 200)}, and {one_line(values.dump(expected), 200)} was expected"


def _without_location(error: str) -> str:
    """Returns an error's first line without its file and line number, which an edit changes."""
    return re.sub(r"^.*?(:\d+)?: ", "", error.partition("\n")[0], count=1)
