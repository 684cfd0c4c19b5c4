"""The machines of one account, the network between them, and the history of what happened."""

import asyncio
import hashlib
import itertools
import logging

from tests.simulation.machine import Machine
from tests.simulation.network import Network
from tests.simulation.relay import MemoryRelay
from tests.simulation.truth import Truth
from tickwell.records import datasets
from tickwell.records.triggers import trigger


def _when(spec):
    return ", ".join(f"{name} {value}" for name, value in spec.items() if name != "objectId")


class World:
    def __init__(self, loop, rng, folder, links, skews_s):
        self.loop, self.rng, self.network = loop, rng, Network(loop, rng)
        self._folders = (folder / str(number) for number in itertools.count())
        skew_s = rng.choice(skews_s)
        self.machines = [
            Machine(self, name, rng.uniform(-skew_s, skew_s)) for name in "abcde"[: rng.choice([3, 3, 4, 5])]
        ]
        self.relay = MemoryRelay(self) if "relay" in links else None
        if "direct" not in links:
            self.network.barred.update(itertools.permutations([machine.name for machine in self.machines], 2))
        self.released = set()
        """The machines whose links speak only the first protocol."""
        self.truth = Truth(self)
        self.history, self.problems, self.digest = [], [], hashlib.sha256()
        self._tasks, self._on_start = {}, []

    @property
    def members(self):
        return [machine for machine in self.machines if machine.name not in self.truth.revoked]

    def new_folder(self):
        return next(self._folders)

    def watch(self, task):
        def ended(_):
            del self._tasks[task]
            if not task.cancelled() and task.exception():
                logging.getLogger("simulation").error("a task failed", exc_info=task.exception())

        self._tasks[task] = None
        task.add_done_callback(ended)
        return task

    def spawn(self, work):
        return self.watch(self.loop.outside.spawn(work))

    async def pair(self):
        """Each device joins through any earlier one."""
        for count, machine in enumerate(self.machines):
            if count:
                inviter = self.rng.choice(self.machines[:count])
                invite, _ = await inviter.process.spawn(inviter.device.mesh.invite())
                await machine.join(invite, active=self.rng.random() < 0.3)
            await machine.start()
        self.space = self.machines[0].device.space

    async def close(self):
        for machine in self.machines:
            if machine.timeline.frozen:
                machine.timeline.thaw()
            if machine.device:
                await machine.stop()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def note(self, text):
        self.history.append(f"{self.loop.now:9.3f} {text}")
        self.digest.update(self.history[-1].encode())

    def note_commit(self, name, dataset, record):
        self.digest.update(repr((self.loop.now, name, dataset, record.id, sorted(record.stamps.items()))).encode())
        if dataset.name == datasets.TRIGGERS and not record.deleted:
            names, token = {machine.peer: machine.name for machine in self.machines}, trigger.owner_token(record)
            owner, last = record.fields["owner"], trigger.current(record)
            self.note(
                f"{name}   holds {record.id}: {_when(record.fields['spec'])}, owner {names.get(owner, owner)}, "
                f"token {names.get(token.holder)}{' (started)' * bool(token.started)}, "
                f"rollup {last and (last.at, last.shown['lastStatus'])}"
            )

    def started(self, start):
        self.truth.started(start)
        self.note(f"{start.machine} RUNS {start.occurrence}")
        while self._on_start:
            self._on_start.pop().set_result(start)

    async def next_start(self):
        """The next run to begin, and its machine, if there is one soon."""
        self._on_start.append(starting := self.loop.create_future())
        if not (await asyncio.wait([starting], timeout=5))[0]:
            return None, None
        return starting.result(), next(each for each in self.machines if each.name == starting.result().machine)
