"""Deploy a program: compile it in the sandbox, then store it. It is live on its next use."""

from tickwell import limits
from tickwell.records import audit, programs, settings
from tickwell.records.authority import Caller, denied
from tickwell.records.programs import Compiled
from tickwell.records.triggers.definition import PROGRAM_SPEC, Limits
from tickwell.runs.execution import RunContext
from tickwell.runs.run import budget
from tickwell.sandbox.pool import Sandbox
from tickwell.sandbox.process import Job
from tickwell.sandbox.program import Program, Source
from tickwell.sandbox.protocol import Failed
from tickwell_spaces import catalog, values
from tickwell_spaces.errors import BadInput, TooLarge, excerpt
from tickwell_spaces.transaction import Transaction


async def deploy(context: RunContext, caller: Caller, space: str, name: str, text: str) -> str:
    """Gives the name as stored."""
    await context.store.read(lambda snapshot: catalog.require_space(snapshot, space))
    compiled = await compile_program(context.sandbox, name, text)
    await context.store.write(lambda tx: install(tx, caller, context.device, space, compiled))
    return compiled.name


async def compile_program(sandbox: Sandbox, name: str, text: str) -> Compiled:
    if not PROGRAM_SPEC.fullmatch(name := name.strip().lower()) or name.startswith(programs.SHIPPED):
        raise BadInput("program.invalid_name", f"{excerpt(name)} cannot name a program. Write one like backup@v1.")
    checked = await sandbox.check(idle_job(Program(name, {name: sized_source(name, text)})))
    if isinstance(checked, Failed):
        raise BadInput("program.invalid", checked.error)
    tool = values.load(checked.value)
    return Compiled(name, text, None if tool is None else str(tool)[: limits.tool_description_chars_max])


def install(tx: Transaction, caller: Caller, device: str, space: str, compiled: Compiled) -> None:
    caller.require_space(space)
    if caller.trigger is not None:
        raise denied("A run that a trigger started cannot deploy programs.")
    programs.store(tx, caller, space, compiled)
    digest = Source(compiled.name, compiled.source).digest
    audit.note(tx, caller, device, space, "program.deploy", [compiled.name], {"digest": digest})


def idle_job(program: Program) -> Job:
    """For looking at a program without running it."""
    return Job(program, "{}", "{}", [], budget(Limits(), settings.Defaults()))


def sized_source(name: str, text: str) -> Source:
    if (size := len(text.encode())) > limits.source_bytes_max:
        message = f"The source is {size:,} bytes, and the limit is {limits.source_bytes_max:,}."
        raise TooLarge("program.too_large", f"{message} Split it into libraries.")
    return Source(name, text)
