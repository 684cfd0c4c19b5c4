"""The worker process: read steps from standard input, and report on each to standard output."""

import decimal  # noqa: F401  The binding imports this on first use, which is too late once confined.
import inspect  # noqa: F401  So does `ast.get_docstring` with this.
import os
import signal
import sys
import unicodedata  # noqa: F401  Python's parser does the same with this.
import warnings
from typing import Any

import msgpack

from tickwell import limits
from tickwell.sandbox import pure
from tickwell.sandbox.confinement import MemoryCap, confine
from tickwell.sandbox.interpreter import Interpreter
from tickwell.sandbox.protocol import Budget, Entry, Report, Step, WantsEffect, pack_report

# Python 3.11 counts a tree's or a JSON value's depth against this. It must not refuse what the limits allow.
_RECURSION_LIMIT = 2_000


class _Pipe:
    def __init__(self, memory: MemoryCap) -> None:
        self._inbox = msgpack.Unpacker(max_buffer_size=4 * limits.journal_bytes_max, use_list=False, read_size=1 << 16)
        self._memory = memory

    def receive(self) -> Any:
        while True:
            for message in self._inbox:
                return message
            self._inbox.feed(os.read(0, 1 << 16) or os._exit(0))

    def send(self, report: Report) -> None:
        self.write(pack_report(report, worn=self._memory.grown()))

    def ask(self, wanted: WantsEffect) -> Entry | None:
        self.send(wanted)
        answer = self.receive()
        return Entry(*answer) if answer else None

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(1, rest) :]


def main() -> None:
    # The pool decides when a worker ends, even if the terminal or the service manager signals the whole group.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(_RECURSION_LIMIT)
    pure.prepare()
    memory = MemoryCap()
    pipe = _Pipe(memory)
    interpreter = Interpreter(pipe.ask, pipe.send)
    pipe.write(msgpack.packb(confine()))
    try:
        while True:
            mode, texts, steps = pipe.receive()
            interpreter.texts |= texts
            for plan, args, names, journal, budget in steps:
                step = Step(plan, args, names, journal, Budget(*budget))
                memory.set(step.budget.memory_mb)
                # The pool enforces the deadline. This ends a stuck worker whose pool has been killed.
                signal.setitimer(signal.ITIMER_PROF, step.budget.timeout_s + 1)
                pipe.send(interpreter.execute(step, mode))
            memory.set(limits.memory_mb_max)
    except BaseException as error:  # A Rust panic is no Exception, and nothing can be trusted after one.
        os.write(2, f"{type(error).__name__}: {error}"[:300].encode(errors="replace"))
        os._exit(70)
