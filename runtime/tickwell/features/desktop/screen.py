"""Whether the person's screen is locked, from what the system says. Pure.

The environment alone cannot say whether there is a desktop: a user service may have no DISPLAY while one runs, and
ssh sets one on a server. So logind's sessions decide, and the environment only where logind is silent.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

Screen: TypeAlias = Literal["none", "open", "locked", "unknown"]


class Session(NamedTuple):
    is_mine: bool
    is_graphical: bool
    has_seat: bool
    is_in_front: bool
    is_locked: bool | None

    @classmethod
    def of_logind(cls, is_mine: bool, seat: str, found: Mapping[str, Any]) -> "Session":
        return cls(
            is_mine and found.get("State") != "closing" and str(found.get("Class")).startswith("user"),
            found.get("Type") in ("x11", "wayland", "mir"),
            bool(seat),
            bool(found.get("Active")),
            found.get("LockedHint"),
        )


def has_display(environment: Mapping[str, str]) -> bool:
    """One that ssh forwards names a host, as in localhost:10.0."""
    return bool(environment.get("WAYLAND_DISPLAY")) or environment.get("DISPLAY", "").startswith((":", "unix:"))


def on_linux(sessions: Sequence[Session] | None, saver: bool | None, seems_desktop: bool) -> Screen:
    """None stands for no answer. `saver` is whether a screen saver is active."""
    if saver:
        return "locked"
    if desktops := [each for each in sessions or () if each.is_mine and each.is_graphical]:
        in_use = [each for each in desktops if each.is_in_front and not each.is_locked]
        if not in_use:
            return "locked"
        return "unknown" if saver is None and all(each.is_locked is None for each in in_use) else "open"
    if saver is not None:
        return "open"
    could_be = sessions is None or any(each.is_mine and each.has_seat for each in sessions)  # As after startx.
    return "unknown" if seems_desktop and could_be else "none"


def on_macos(registry: Mapping[str, Any], uid: int) -> Screen:
    """From the root of the I/O Registry."""
    mine = [each for each in registry["IOConsoleUsers"] if each.get("kCGSSessionUserIDKey") == uid]
    in_use = any(each.get("kCGSSessionOnConsoleKey") and not each.get("CGSSessionScreenIsLocked") for each in mine)
    return "open" if in_use else "locked" if mine else "none"
