"""The other side of a run, in memory: a few effects, and libraries from a dict."""

import asyncio
import json
from importlib import resources

from tickwell import limits
from tickwell.sandbox.process import Job
from tickwell.sandbox.program import SHIPPED, Program, Source
from tickwell.sandbox.protocol import Budget, Done, Entry, Failed

ENTRY = "guest.star"
FOREVER = "for i in range(1000000):\n    for j in range(1000000):\n        pass\n"
STUCK_IN_A_BUILTIN = "pow(7, 1000000000)\n"
"""Takes hours, little memory and no fuel."""

_ANSWERS = {"time.now": 1700000000, "time.now_ms": 1700000000123, "random.float": 0.25, "random.uuid4": "a-uuid"}
SHIMS = {
    spec: Source(SHIPPED + spec, file.read_text("utf-8"))
    for file in resources.files("tickwell_shims").iterdir()
    if "@" in (spec := file.name.removesuffix(".star"))
}


class Host:
    """An effect named `refuse` fails, one in `answers` gives that, and any other gives back its input."""

    waited_s = 0

    def __init__(self, text, *, args=None, names=None, libraries=None, journal=(), answers=None, **budget):
        self.journal, self.performed, self.linked = list(journal), [], []
        self.busy = asyncio.Event()
        self._answers = _ANSWERS | (answers or {})
        self._libraries = SHIMS | {name: Source(name, code) for name, code in (libraries or {}).items()}
        self._input = json.dumps(args or {}), json.dumps(names or {})
        self._budget = Budget(limits.fuel_steps_default, 120, limits.memory_mb_default)._replace(**budget)
        self._program = Program(ENTRY, {ENTRY: Source(ENTRY, text)})
        for spec in self._program.sources[ENTRY].literal_uses:
            self._add(ENTRY, spec)

    @property
    def job(self):
        return Job(self._program, *self._input, list(self.journal), self._budget)

    async def perform(self, wanted):
        self.performed.append(wanted.effect)
        if wanted.effect == "refuse":
            entry = Entry(*wanted, False, "capability_denied: not today")
        elif wanted.effect in self._answers:
            entry = Entry(*wanted, True, json.dumps(self._answers[wanted.effect]))
        else:
            entry = Entry(*wanted, True, wanted.input)
        self.journal.append(entry)
        return entry

    async def link(self, wanted):
        self.linked.append(wanted.spec)
        self._add(*wanted)
        return True

    async def note_busy(self):
        self.busy.set()

    def _add(self, owner, spec):
        sources, uses = self._program.sources, self._program.uses
        source = self._libraries.get(spec)
        link = (True, source.name) if source else (False, f"there is no program {spec}")
        added = {source.name: source} if source and source.name not in sources else {}
        self._program = Program(ENTRY, sources | added, uses | {owner: uses.get(owner, {}) | {spec: link}})
        for inner in source.literal_uses if added else ():
            self._add(source.name, inner)


def value(report):
    assert isinstance(report, Done), report
    return json.loads(report.value)


def error(report, cause="guest"):
    assert isinstance(report, Failed), report
    assert report.cause == cause, report
    return report.error
