"""Runs that someone asks for directly."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from tickwell.records import settings
from tickwell.records.authority import Autonomy, Caller, Grants
from tickwell.records.requests import Id
from tickwell.records.triggers.definition import Limits, ProgramSpec
from tickwell.runs import gate
from tickwell.runs.deploying import sized_source
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.run import Run, RunSpec, budget
from tickwell_spaces import catalog, ids, values
from tickwell_spaces.errors import excerpt
from tickwell_spaces.models import Model
from tickwell_spaces.transaction import Transaction


def _global_names(names: dict[str, Any]) -> dict[str, Any]:
    for name in names:
        if not (name.isascii() and name.isidentifier()) or name.startswith("_"):
            raise ValueError(f"{excerpt(name)} cannot be a guest's name; use letters, digits and inner underscores")
    return names


class RunRequest(Model):
    program: ProgramSpec | None = None
    source: str | None = None
    filename: Annotated[str, Field(pattern=r"^[^@:<\x00-\x1f]{1,100}$")] = "script.star"
    """What errors call the source."""
    space: Id | None = None
    args: Any = None
    globals: Annotated[dict[str, Any], AfterValidator(_global_names)] = {}
    grants: Grants = []
    autonomy: Autonomy = "autonomous"
    limits: Limits = Limits()
    wait: bool = True
    """False replies as soon as the run is on disk."""

    @model_validator(mode="after")
    def _one_program(self) -> Self:
        if (self.program is None) == (self.source is None):
            raise ValueError("give either program or source")
        return self


async def start(engine: Engine, caller: Caller, request: RunRequest) -> Run:
    caller.require(request.grants, "This run")
    caller.require_autonomy(gate.once_started(request.autonomy), "This run")
    source = None if request.source is None else sized_source(request.filename, request.source)
    args, names = values.dump({} if request.args is None else request.args), values.dump(request.globals)
    grants = tuple(sorted(set(request.grants)))

    def work(tx: Transaction) -> Run:
        space = request.space or catalog.list_spaces(tx)[0].id
        caller.require_space(space)
        catalog.require_space(tx, space)
        linker = Linker(tx)
        program = linker.loose(space, source, grants) if source else linker.named(space, request.program or "", grants)
        key = ids.dated(tx.now, ids.fresh())
        terms = (budget(request.limits, settings.defaults(tx)), grants, request.autonomy, caller.depth, caller.kind)
        return engine.begin(tx, RunSpec(space, key, program.entry, args, names, *terms), program)

    return await engine.submit(work, request.wait)
