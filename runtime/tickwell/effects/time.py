"""The clock, and sleep."""

from typing import Annotated

from pydantic import Field

from tickwell import limits
from tickwell.runs.effect import Call, Effect, Input, Read, Wait


class Sleep(Input):
    seconds: Annotated[float, Field(ge=0, le=limits.sleep_seconds_max)]


async def _now(call: Call, _: Input) -> str:
    return str(int(call.now))


async def _now_ms(call: Call, _: Input) -> str:
    return str(int(call.now * 1000))


def effects() -> dict[str, Effect]:
    return {
        "time.now": Read(Input, _now),
        "time.now_ms": Read(Input, _now_ms),
        "time.sleep": Wait(Sleep, lambda call, sleep: call.now + sleep.seconds),
    }
