"""Filling a rule's templates: the host side of rule@v1."""

from typing import Any

from tickwell.records.triggers import templates
from tickwell.records.triggers.definition import EXTRACTED, text_of
from tickwell.runs.effect import Call, Effect, Input, Read
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput, excerpt


class Fill(Input):
    template: Any = None
    event: dict[str, Any]
    extracted: dict[str, Any]


async def _fill(_: Call, given: Fill) -> str:
    def look_up(name: str) -> str:
        """Returns a template's value. An extracted name is read only from the model's answer, never from the event."""
        if not name.startswith(EXTRACTED):
            return text_of(given.event, name)
        if (field := name.removeprefix(EXTRACTED)) not in given.extracted:
            raise BadInput("rule.not_extracted", f"A template has {excerpt(name)}, and extract.fields has no {field}.")
        return templates.as_text(given.extracted[field])

    return values.dump(templates.fill(given.template, look_up))


def effects() -> dict[str, Effect]:
    return {"rule.fill": Read(Fill, _fill)}
