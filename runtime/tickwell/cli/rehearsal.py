"""Lint or run a file in a sandbox of the command's own. No effect is performed."""

from typing import Any, NamedTuple

from tickwell import limits
from tickwell.cli.answers import Differs, FromList, FromTrace
from tickwell.cli.local_modules import LocalModules
from tickwell.records.settings import Defaults
from tickwell.records.triggers.options import Limits
from tickwell.runs.execution import ending
from tickwell.runs.run import Result, budget
from tickwell.sandbox.pool import Pool
from tickwell.sandbox.process import Job
from tickwell.sandbox.protocol import Entry, Finding, WantsEffect, WantsModule
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput

NAMES = {"space": "space", "chat_id": "chat"}
"""Stand-ins for what `tickwell run` predefines."""


class Outcome(NamedTuple):
    passed: bool
    difference: str | None
    effects: list[dict[str, Any]]
    output: str
    value: Any
    error: str | None


class Rehearsal:
    waited_s = 0.0

    def __init__(
        self, shelf: LocalModules, answers: FromList | FromTrace, args: object, names: dict[str, Any], bounds: Limits
    ) -> None:
        self._shelf, self._answers = shelf, answers
        self._input, self._budget = (values.dump(args), values.dump(names)), budget(bounds, Defaults())
        self._journal: list[Entry] = []
        self._asked: list[dict[str, Any]] = []
        self._difference: str | None = None

    async def lint(self) -> list[Finding]:
        async with Pool.open() as pool:
            return await pool.lint(self)

    async def test(self) -> Outcome:
        async with Pool.open() as pool:
            report = await pool.run(self)
        result = ending(report)[1] if report else Result()
        value = values.load(result.value)
        if report:
            try:
                self._answers.judge(len(self._journal), value, result.error)
            except Differs as differs:
                self._difference = str(differs)
        passed = not self._difference and (result.error is None or isinstance(self._answers, FromTrace))
        return Outcome(passed, self._difference, self._asked, result.output, value, result.error)

    @property
    def job(self) -> Job:
        return Job(self._shelf.program, *self._input, self._journal, self._budget)

    async def perform(self, wanted: WantsEffect) -> Entry | None:
        try:
            given = values.parse(wanted.input, limits.json_depth_max)
        except BadInput as refusal:  # As a device would.
            return self._note(wanted, None, None, refusal.text)
        try:
            if answer := self._answers.answer(len(self._journal) + 1, wanted.effect, given):
                return self._note(wanted, given, answer.output, answer.error)
        except Differs as differs:
            self._difference = str(differs)
        self._asked.append({"effect": wanted.effect, "input": given})
        return None

    async def link(self, wanted: WantsModule) -> bool:
        self._shelf.link([wanted])
        return True

    async def note_busy(self) -> None:
        return None

    def _note(self, wanted: WantsEffect, given: object, output: object, error: str | None) -> Entry:
        self._asked.append({"effect": wanted.effect, "input": given, "output": output, "error": error})
        self._journal.append(Entry(*wanted, error is None, values.dump(output) if error is None else error))
        return self._journal[-1]
