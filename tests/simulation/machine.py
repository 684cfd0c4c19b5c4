"""A machine that holds one home, and the processes that run a real device on it, one after another."""

import asyncio
import shutil
from dataclasses import dataclass, field, replace

from tests.simulation.loop import Timeline
from tests.simulation.options import MachineClock, SimulatedParts
from tests.simulation.truth import Call, Start
from tickwell.admin import joining
from tickwell.device import open_device
from tickwell.home import Home
from tickwell.operations import devices
from tickwell.operations.context import Context
from tickwell.records import datasets
from tickwell.records.authority import PERSON
from tickwell.records.triggers import trigger
from tickwell.runs.effect import Input, Outside


@dataclass
class Witnessed:
    """What a home was seen to commit. It is copied and overwritten with the home."""

    records: dict = field(default_factory=dict)
    acknowledged: list = field(default_factory=list)
    spent_since: dict = field(default_factory=dict)
    """When it first held a rollup or, for an event or a request, a run's record. By occurrence."""

    def copy(self):
        return Witnessed(dict(self.records), list(self.acknowledged), dict(self.spent_since))


class Machine:
    def __init__(self, world, name, clock_error):
        self.world, self.name, self.timeline = world, name, Timeline(world.loop)
        self.clock = MachineClock(world.loop, self.timeline, clock_error)
        self.home, self.witnessed = Home(world.new_folder()), Witnessed()
        self.process = self.device = self.peer = self.backup = None
        self.step_s_min = 0
        """The least that each step of a guest takes here."""
        self.taken = self.is_disk_full = False
        """It is taken while a fault is stopping, starting or suspending it."""

    @property
    def awake(self):
        return self.device is not None and not self.timeline.frozen

    async def join(self, invite, active):
        process = Process(self)
        parts = SimulatedParts.of(process)
        await process.spawn(joining.join(self.home, invite, self.name, active, clock=self.clock, options=parts))

    async def start(self):
        self.process = Process(self)
        self.world.truth.woke(self.name)
        self.device = await self.process.open()
        self.peer = self.device.peer_id

    async def stop(self):
        self.device = None
        await self.process.close()

    async def crash(self, peers_notice):
        """The home goes on from a copy of its files as they are. The process tidies up only the abandoned ones."""
        self.process.crashed, self.device, self.home = True, None, self._copy(self.home)
        self.world.network.listeners.pop(self.name, None)
        for link in [link for link in self.world.network.links if link.process is self.process]:
            if peers_notice:
                link.hang_up()
            link.drop()
        await self.process.close()

    def back_up(self):
        self.backup = self._copy(self.home), self.witnessed.copy()

    async def overwrite(self):
        self.world.note(f"{self.name} is overwritten with its old copy")
        await self.crash(peers_notice=True)
        self.home, self.witnessed = self._copy(self.backup[0]), self.backup[1].copy()
        self.world.truth.restored[self.name].append(self.world.loop.now)

    async def act(self, operation, *args):
        return await Context(self.device, PERSON, self.device.space).call(operation, *args)

    async def revoke(self, removed, successor):
        self.world.note(f"{self.name} revokes {removed.name} in favour of {successor.name}")
        self.world.truth.revoked[removed.name] = self.world.loop.now
        await self.process.spawn(
            self.act(devices.revoke_device, removed.peer, devices.Revoke(successor=successor.peer))
        )
        self.back_up()  # An older copy could take the only record of the revocation with it.

    def _copy(self, home):
        return Home(shutil.copytree(home.path, self.world.new_folder(), ignore=shutil.ignore_patterns("*-shm")))


class Process:
    def __init__(self, machine):
        self.machine, self.world, self.crashed = machine, machine.world, False
        self._closing, self._main, self.server = asyncio.Event(), None, None

    def spawn(self, work):
        return self.world.watch(self.machine.timeline.spawn(work))

    async def open(self):
        opened = self.world.loop.create_future()
        self._main = self.spawn(self._run(opened))
        await asyncio.wait([opened, self._main], return_when=asyncio.FIRST_COMPLETED)
        return opened.result()

    async def close(self):
        self._closing.set()
        await self._main

    async def _run(self, opened):
        async with open_device(self.machine.home, self.machine.clock, SimulatedParts.of(self)) as device:
            device.store.listeners.append(self._witness)
            self._count_starts(device.engine)
            self._count_calls(device.effects)
            opened.set_result(device)
            await self._closing.wait()

    def _count_starts(self, engine):
        """Receipts would not do: a crash loses some, and a second run on one device has the id of the first."""
        begin = engine.begin

        def counted(tx, spec, program):
            if not self.crashed and (due := spec.occurrence):
                run_id = spec.run_id(self.machine.peer)
                occurrence = (due.trigger, due.event.removeprefix(trigger.BY_HAND) or due.at, due.member)
                self.world.started(Start(self.world.loop.now, self.machine.name, run_id, occurrence, tx.now))
            return begin(tx, spec, program)

        engine.begin = counted

    def _count_calls(self, effects):
        """Messages would not do: the same one from two runs merges into one."""

        async def call(call, _):
            if not self.crashed:
                what = self.world.truth.occurrences.get(call.caller.run) or ("notice", call.spec.key, "")
                self.world.truth.calls.append(Call(self.world.loop.now, self.machine.name, call.caller.run, what))
                self.world.note(f"{self.machine.name} CALLS for {what}")
            await asyncio.sleep(self.world.rng.random() * 0.3)
            return "null"

        effects["outside.call"] = Outside(Input, call)
        effects["notify.send"] = replace(effects["notify.send"], perform=call)

    def _witness(self, changes):
        world, witnessed = self.world, self.machine.witnessed
        for dataset, record, *_ in () if self.crashed else changes:
            before, witnessed.records[dataset, record.id] = witnessed.records.get((dataset, record.id)), record
            if before and before.deleted and not record.deleted:
                world.problems.append(f"revived tombstone: {record.id} on {self.machine.name}")
            if dataset.name == datasets.TRIGGERS:
                world.truth.heard_at.setdefault((self.machine.peer, record.id), world.loop.now)
                for member, last in ({"": trigger.current(record)} | trigger.member_rollups(record)).items():
                    if last:
                        witnessed.spent_since.setdefault((record.id, last.at, member), world.loop.now)
            elif "eventId" in record.fields and (occurrence := world.truth.occurrences.get(record.id)):
                witnessed.spent_since.setdefault(occurrence, world.loop.now)
            world.note_commit(self.machine.name, dataset, record)
