"""An agent's tools as effects, so that a turn is journaled, gated and replayed like any run."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tickwell import limits
from tickwell.features.agent.tools import table, terms
from tickwell.features.agent.tools.tool import Looking, Reading, Result, Writing, Zoned
from tickwell.operations.context import Context
from tickwell.records.rota import Conditions
from tickwell.records.writer import RecordWriter
from tickwell.runs.effect import Call, Effect, Input, Read, Write
from tickwell.sandbox.pool import Sandbox
from tickwell.times import sentences, zones
from tickwell_spaces import values
from tickwell_spaces.store import Store
from tickwell_spaces.transaction import Transaction


class Split(Zoned):
    text: Annotated[str, Field(max_length=limits.chat_text_chars_max)]


def effects(
    store: Store, sandbox: Sandbox, writer: RecordWriter, commands_file: Path, conditions: Conditions
) -> dict[str, Effect]:
    async def read(tool: Reading, call: Call, given: Any) -> str:
        return values.dump(
            await tool.read(
                Looking(store, sandbox, call.caller, call.spec.space, call.now, conditions, writer.presence), given
            )
        )

    def context(tx: Transaction, call: Call) -> Context:
        return Context(tx, writer, call.caller, call.spec.space, call.spec.asked_at or tx.now, call.new_id("tool"))

    def write(tool: Writing, tx: Transaction, call: Call, given: Any) -> Result:
        return tool.write(context(tx, call), given)

    def preview(tool: Writing, tx: Transaction, call: Call, given: Any) -> str:
        """What would fail anyway fails here, and nobody is asked."""

        def describe() -> str:
            result = write(tool, tx, call, given)
            sentence = " ".join([result["action"], *result.get("warnings", ())]).replace("\n", " ")
            return "\n".join([sentence, *terms.of_result(context(tx, call), result)])

        return tx.rehearse(describe)

    async def offered(call: Call, _: Input) -> str:
        found = await store.read(lambda snapshot: table.offers(snapshot, call.caller, call.spec.space))
        found += table.command_offers(call.caller, commands_file)
        return values.dump([o.shown() | {"program": o.program, "command": o.command} for o in found])

    async def split(call: Call, given: Split) -> str:
        return values.dump(
            sentences.split(given.text, given.tz or zones.local_name(), call.spec.asked_at or call.now)._asdict()
        )

    async def local(call: Call, given: Zoned) -> str:
        return values.dump(zones.spoken(int(call.now), given.zone))

    made: dict[str, Effect] = {"tools.offered": Read(Input, offered)}
    made |= {"time.local": Read(Zoned, local), "time.split": Read(Split, split)}
    for name, tool in table.TOOLS.items():
        if isinstance(tool, Reading):
            made[f"tool.{name}"] = Read(tool.input, partial(read, tool))
        elif isinstance(tool, Writing):
            prepare = partial(tool.prepare, sandbox) if tool.prepare else None
            made[f"tool.{name}"] = Write(
                tool.input, partial(write, tool), prepare=prepare, preview=partial(preview, tool)
            )
    return made
