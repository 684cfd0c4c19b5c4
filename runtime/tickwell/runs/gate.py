"""The check between a guest's wish and an effect."""

from collections.abc import Mapping

from tickwell import limits
from tickwell.records.authority import Caller, denied
from tickwell.runs.effect import Effect, Input, Write
from tickwell.sandbox.protocol import WantsEffect
from tickwell_spaces import values
from tickwell_spaces.errors import NotFound, excerpt


def admit(effects: Mapping[str, Effect], caller: Caller, wanted: WantsEffect) -> tuple[Effect, Input]:
    """The effect and its typed input, if this caller may perform it."""
    if not (effect := effects.get(wanted.effect)):
        raise NotFound("effect.unknown", f"There is no effect {excerpt(wanted.effect)}. Known: {', '.join(effects)}.")
    payload = values.parse(wanted.input, limits.json_depth_max)
    request: Input = effect.input.parse({} if payload is None else payload)
    caller.require(request.grants_needed(caller), wanted.effect)
    if isinstance(effect, Write) and not effect.harmless and caller.autonomy == "confirm":
        raise denied(f"{wanted.effect} needs a person's approval under autonomy confirm, and none can be asked for.")
    return effect, request
