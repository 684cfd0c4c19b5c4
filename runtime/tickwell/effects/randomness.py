"""Random numbers and ids, from the system's generator."""

import random
import uuid

from tickwell.runs.effect import Call, Effect, Input, Read
from tickwell_spaces import values


async def _float(_call: Call, _: Input) -> str:
    return values.dump(random.SystemRandom().random())


async def _uuid4(_call: Call, _: Input) -> str:
    return values.dump(str(uuid.uuid4()))


def effects() -> dict[str, Effect]:
    return {"random.float": Read(Input, _float), "random.uuid4": Read(Input, _uuid4)}
