"""The earliest time at which anything may be due."""

import math


class Alarm:
    """Only ever early, which costs one look at the tables. The writer's thread sets it; the event loop reads it."""

    def __init__(self) -> None:
        self.at = -math.inf

    def bring_forward(self, at: float) -> None:
        self.at = min(self.at, at)

    def set(self, *candidates: float | None) -> None:
        self.at = min((at for at in candidates if at is not None), default=math.inf)
