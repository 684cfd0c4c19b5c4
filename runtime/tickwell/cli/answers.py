"""Where a tested program's effects get their answers: a saved trace, or a list that someone wrote. No I/O."""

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

_NEED_NO_ANSWER = re.compile(r"time\.sleep|state\.set|progress\.(start|tick|done|fail)")


class Differs(Exception):
    """The program did not do what was expected."""


class Answer(Model):
    effect: str
    input: Any = None
    output: Any = None
    error: str | None = None
    repeat: bool = False


class Given(Model):
    answers: list[Answer]


class Module(Model):
    model_config = ConfigDict(extra="ignore")

    name: str
    source: str


class Traced(Answer):
    model_config = ConfigDict(extra="ignore")


class Trace(Model):
    model_config = ConfigDict(extra="ignore")

    status: str
    args: Any
    effects: list[Traced]
    value: Any = None
    error: str | None = None
    globals: dict[str, Any] = {}
    limits: Limits = Limits()
    modules: list[Module] = []


class FromList:
    """An effect takes the first unused answer that has its name and the input that the answer gives, if any."""

    def __init__(self, answers: list[Answer]) -> None:
        self._left = list(answers)

    def answer(self, position: int, effect: str, given: Json) -> Answer | None:
        for index, answer in enumerate(self._left):
            if answer.effect == effect and (answer.input is None or _holds(given, answer.input)):
                return answer if answer.repeat else self._left.pop(index)
        if _NEED_NO_ANSWER.fullmatch(effect):
            return Answer(effect=effect)
        if named := [answer for answer in self._left if answer.effect == effect]:
            unlike = _unlike("input", named[0].input, given, partly=True)
            raise Differs(f"No answer fits effect {position}, {effect}: {unlike}")
        example = f'{{"effect": {json.dumps(effect)}, "output": …}}'
        raise Differs(f"Effect {position}, {effect}, has no answer. Add {example} to the list in --answers.")

    def judge(self, count: int, value: Json, error: str | None) -> None:
        if error is None and (unused := [answer.effect for answer in self._left if not answer.repeat]):
            raise Differs(f"The program never asked for these answers: {', '.join(unused)}.")


class FromTrace:
    """The same effects, in the same order, with the same input, and then the same end."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._whole = trace, trace.status in ("ok", "error")

    def answer(self, position: int, effect: str, given: Json) -> Answer | None:
        """None where the trace of an unfinished run gives out."""
        if position > len(self._trace.effects):
            if self._whole:
                raise Differs(f"Effect {position}, {effect}, is not in the trace, which has {position - 1}.")
            return None
        traced = self._trace.effects[position - 1]
        if traced.effect != effect:
            raise Differs(f"Effect {position} is {effect}, and {traced.effect} was expected.")
        if not values.same(traced.input, given):
            raise Differs(f"Effect {position}, {effect}, differs: {_unlike('input', traced.input, given)}")
        return traced

    def judge(self, count: int, value: Json, error: str | None) -> None:
        trace = self._trace
        if error is not None and (trace.error is None or _cause(trace.error) != _cause(error)):
            was = f"failed with: {_cause(trace.error)}" if trace.error else "did not"
            raise Differs(f"The program fails, and the traced run {was}.")
        if count < len(trace.effects):
            raise Differs(f"The program ends before effect {count + 1} of the trace, {trace.effects[count].effect}.")
        if error is None and trace.status == "error":
            raise Differs(f"The program succeeds, and the traced run failed with: {_cause(trace.error or '')}")
        if trace.status == "ok" and not values.same(trace.value, value):
            raise Differs(f"The result differs: {_unlike('value', trace.value, value)}")


def _holds(given: Json, wanted: Json) -> bool:
    return not any(_differences("", wanted, given, partly=True))


def _unlike(name: str, expected: Json, got: Json, partly: bool = False) -> str:
    return next(_differences(name, expected, got, partly)) + "."


def _differences(path: str, expected: Json, got: Json, partly: bool) -> Iterator[str]:
    """`partly` allows keys that were not expected."""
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


def _cause(error: str) -> str:
    """Without its place, which an edit moves."""
    return re.sub(r"^.*?(:\d+)?: ", "", error.partition("\n")[0], count=1)
