"""What a device knows of its person just now. Sources keep it up to date, and the rota reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Appointment(NamedTuple):
    start: float
    end: float
    subject: str
    is_busy: bool
    """A meeting, or time out of office."""


@dataclass
class Conditions:
    locked: str | None = None
    """A sentence, while the screen is locked or a desktop cannot tell."""
    appointments: Sequence[Appointment] | None = None
    """Those from a day ago to a week ahead. None while no calendar can be read."""
