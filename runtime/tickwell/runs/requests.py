"""Runs and deployments that someone asks for directly."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from tickwell import limits
from tickwell.records import audit, programs, settings
from tickwell.records.authority import Autonomy, Caller, Grants, denied
from tickwell.records.definition import PROGRAM_SPEC, Limits, ProgramSpec
from tickwell.records.requests import Id
from tickwell.runs import gate
from tickwell.runs.engine import Engine
from tickwell.runs.linking import Linker
from tickwell.runs.run import Order, Run, budget
from tickwell.sandbox.process import Job
from tickwell.sandbox.program import Program, Source
from tickwell.sandbox.protocol import Failed
from tickwell_spaces import catalog, ids, values
from tickwell_spaces.errors import BadInput, TooLarge, excerpt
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
    source = None if request.source is None else _source(request.filename, request.source)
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
        return engine.begin(tx, Order(space, key, program.entry, args, names, *terms), program)

    return await engine.submit(work, request.wait)


async def deploy(engine: Engine, caller: Caller, space: str, name: str, text: str) -> str:
    """Store a program that compiles. It is live on its next use. Gives the name as stored."""
    caller.require_space(space)
    if caller.trigger is not None:
        raise denied("A run that a trigger started cannot deploy programs.")
    if not PROGRAM_SPEC.fullmatch(name := name.strip().lower()) or name.startswith(programs.SHIPPED):
        raise BadInput("program.invalid_name", f"{excerpt(name)} cannot name a program. Write one like backup@v1.")
    store, source = engine.around.store, _source(name, text)
    await store.read(lambda snapshot: catalog.require_space(snapshot, space))
    checked = await engine.around.sandbox.check(
        Job(Program(name, {name: source}), "{}", "{}", [], budget(Limits(), settings.Defaults()))
    )
    if isinstance(checked, Failed):
        raise BadInput("program.invalid", checked.error)

    def work(tx: Transaction) -> None:
        programs.store(tx, caller, space, name, text)
        audit.note(tx, caller, engine.around.device, space, "program.deploy", [name], {"digest": source.digest})

    await store.write(work)
    return name


def _source(name: str, text: str) -> Source:
    if (size := len(text.encode())) > limits.source_bytes_max:
        message = (
            f"The source is {size:,} bytes, and the limit is {limits.source_bytes_max:,}. Split it into libraries."
        )
        raise TooLarge("program.too_large", message)
    return Source(name, text)
