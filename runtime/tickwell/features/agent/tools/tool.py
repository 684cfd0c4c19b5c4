"""The two kinds of tool, and how an input describes itself to a model."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import cache
from typing import Any, NamedTuple

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, SkipJsonSchema
from pydantic_core import core_schema

from tickwell.operations.context import Context
from tickwell.records import rota
from tickwell.records.authority import Caller
from tickwell.records.rota import Conditions
from tickwell.runs.effect import Input
from tickwell.sandbox.pool import Sandbox
from tickwell.times import zones
from tickwell_spaces.store import Store
from tickwell_spaces.sync.presence import Presence

Result = dict[str, Any]


class Zoned(Input):
    tz: SkipJsonSchema[str | None] = None
    """The person's. The front adds it, so a model is not told of it."""

    @property
    def zone(self) -> tzinfo:
        return zones.zone(self.tz or zones.local_name())


class Looking(NamedTuple):
    store: Store
    sandbox: Sandbox
    caller: Caller
    space: str
    now: float
    conditions: Conditions
    presence: Presence

    async def gate(self) -> rota.Gate:
        return rota.Gate(await self.store.read(lambda snapshot: rota.load(snapshot, self.space)), self.conditions)


@dataclass(frozen=True)
class Tool:
    description: str
    input: type[Zoned]
    configures: bool = False
    """Automation is not offered it."""


@dataclass(frozen=True, kw_only=True)
class Reading(Tool):
    read: Callable[[Looking, Any], Awaitable[Result]]


@dataclass(frozen=True, kw_only=True)
class Writing(Tool):
    write: Callable[[Context, Any], Result]
    """Its result has `action`, a sentence that serves both to ask and to report."""
    prepare: Callable[[Sandbox, Any], Awaitable[object]] | None = None
    destructive: bool = False


@cache
def schema(model: type[Zoned]) -> JsonSchemaValue:
    made = model.model_json_schema(schema_generator=_Plain)
    return {key: value for key, value in made.items() if key not in ("title", "description")}


class _Plain(GenerateJsonSchema):
    """No titles, nulls or bounds on text: each costs tokens, and a local server turns a bound into a huge grammar."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {"type": "string"}
