"""Tools for writing a program: check it, try it, deploy it."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from tickwell.features.agent.tools.tool import Looking, Reading, Result, Tool, Writing, Zoned
from tickwell.features.agent.tools.wording import done, with_grants
from tickwell.operations.context import Context
from tickwell.records import datasets, programs
from tickwell.records.authority import EVERYTHING, Grants, lacking
from tickwell.records.programs import Compiled
from tickwell.runs import deploying
from tickwell.runs.linking import Linker
from tickwell.sandbox.pool import IdleHost, Sandbox
from tickwell.sandbox.program import Program
from tickwell.sandbox.protocol import WantsModule

_Wanted = Annotated[Grants | None, Field(description="Such as http:HOST or command:NAME. The person is asked.")]


class Check(Zoned):
    source: str = Field(description="Starlark, a dialect of Python, that defines main(args).")


class Try(Check):
    args: dict[str, Any] | None = None
    grants: _Wanted = None


class Deploy(Check):
    name: str = Field(description="Such as backup@v1.")
    grants: _Wanted = None


class _Linking(IdleHost):
    """A host that finds a program's libraries, and performs nothing."""

    def __init__(self, looking: Looking, program: Program) -> None:
        super().__init__(deploying.idle_job(program))
        self._looking = looking

    async def link(self, wanted: WantsModule) -> bool:
        space, program = self._looking.space, self.job.program
        linked = await self._looking.store.rehearse(lambda tx: Linker(tx).extend(space, program, [wanted], ()))
        self.job = deploying.idle_job(linked)
        return True


async def check(looking: Looking, given: Check) -> Result:
    source = deploying.sized_source("check.star", given.source)
    findings = await looking.sandbox.lint(_Linking(looking, Program(source.name, {source.name: source})))
    return {"ok": all(found.severity != "error" for found in findings), "findings": [f._asdict() for f in findings]}


async def compile_it(sandbox: Sandbox, given: Deploy) -> tuple[Compiled, list[str]]:
    return await deploying.compile_program(sandbox, given.name, given.source), given.grants or []


def deploy(context: Context, prepared: tuple[Compiled, list[str]]) -> Result:
    """It is deployed with the grants that were asked for and those that it had, not with all that an approver has."""
    (compiled, wanted), tx = prepared, context.tx
    exists = tx.live(datasets.on_anchor(context.space, datasets.PROGRAMS), compiled.name)
    old = programs.find(tx, context.space, compiled.name) if exists else None
    grants = sorted({*wanted, *(old.grants if old else ())})
    reach = ", for runs with any grant" if EVERYTHING in grants else with_grants(grants)
    action = f"{'Replace' if old else 'Deploy'} the program {compiled.name}{reach}."
    if old and old.source == compiled.source and not lacking(old.grants, wanted):
        return done(action, changed=False, name=compiled.name)
    context.caller.require(grants, f"Deploying {compiled.name}")
    deployer = replace(context.caller, grants=frozenset(grants))
    deploying.install(tx, deployer, context.writer.presence.me, context.space, compiled)
    return done(action, name=compiled.name, isTool=compiled.tool is not None)


TOOLS = {
    "check": Reading("Find the faults in a program, without running it.", Check, configures=True, read=check),
    "try": Tool("Run a program once, for real, and give its value, printed output or error.", Try, configures=True),
    "deploy": Writing(
        "Store a program under a name, for schedule to run. One that sets `__any_tool__ = True` also becomes a tool, "
        "described by its docstring.",
        Deploy,
        configures=True,
        write=deploy,
        prepare=compile_it,
        destructive=True,
    ),
}
