"""Word a guest's fault: where, what, the line itself, the guest's stack, and a hint.

The interpreter's tracebacks are text, and quote the corrected source, so they are read apart and told again.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tickwell import limits
from tickwell.sandbox.hints import hint
from tickwell.sandbox.program import SHIPPED, Source
from tickwell.sandbox.syntax import clean

_CALL = re.compile(r"^  \* (.+):(\d+), in (.+)$", re.M)
_PLACE = re.compile(r"^ *--> (.+):(\d+):\d+$", re.M)
_NOISE = re.compile(r"\A(fail: |Parse error: |(Runtime|Value|Starlark)Error: )+")
_FRAMES_SHOWN = 12


class Frame(NamedTuple):
    file: str
    line: int
    function: str = ""


class Fault(Exception):
    def __init__(self, message: str, frames: list[Frame], deliberate: bool = False) -> None:
        """`deliberate`: the message came from `fail()`, so it may say anything."""
        self.message, self.frames, self.deliberate = message, frames, deliberate

    @classmethod
    def read(cls, traceback: str) -> "Fault":
        head, found, body = f"\n{traceback}".partition("\nerror: ")
        if not found:
            return cls(traceback, [])
        frames = [Frame(file, int(line), function) for file, line, function in _CALL.findall(head)]
        if places := list(_PLACE.finditer(body)):
            # The last: a guest's own message comes first, and may look like a place.
            place, body = Frame(places[-1][1], int(places[-1][2])), body[: places[-1].start()]
            if not frames or frames[-1][:2] != place[:2]:
                frames.append(place)
        return cls(_NOISE.sub("", body.strip()), frames, deliberate=body.startswith("fail:"))

    @property
    def brief(self) -> str:
        return re.sub(r", expected one of .{60,}", "", self.message[: limits.run_error_chars_max // 2])

    def tell(self, entry: str, sources: Mapping[str, Source]) -> str:
        frames = [frame for frame in self.frames if frame.file in sources] or [Frame(entry, 1)]
        # A failure inside a shipped library is the fault of the line that called it.
        own = [frame for frame in frames if frame.file == entry or not frame.file.startswith(SHIPPED)]
        place = (own or frames)[-1]
        lines = clean(sources[place.file].text).split("\n")
        code = lines[min(place.line, len(lines)) - 1].strip()[:200]
        message = self.message[: limits.run_error_chars_max // 2]
        told = [f"{place.file}:{place.line}: {self.brief}"]
        if code:
            told.append(f"    {code}")
        if advice := hint(message, code):
            told.append(f"Hint: {advice}")
        if len(frames) > 1:
            told += ["Stack, outermost first:", *_stack(frames)]
        return "\n".join(told)


def _stack(frames: list[Frame]) -> list[str]:
    lines = [f"    {file}:{line}" + (f" in {function}" if function else "") for file, line, function in frames]
    if len(lines) <= _FRAMES_SHOWN:
        return lines
    half = _FRAMES_SHOWN // 2
    return [*lines[:half], f"    … {len(lines) - _FRAMES_SHOWN} more", *lines[-half:]]
