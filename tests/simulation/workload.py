"""What people do. An action is a method that runs on one machine; a weather gives each its weight.

A new kind of trigger needs an action that creates it, and an entry in `checks.OWED` for what it must have fired.
"""

import asyncio
import contextlib
import itertools
from collections import defaultdict
from typing import NamedTuple

from tests.simulation.options import EPOCH
from tickwell.features.notify import targets
from tickwell.operations import devices, programs, triggers
from tickwell.records import datasets
from tickwell.records.authority import PERSON
from tickwell.records.fleet import EACH_OF, ONE_OF
from tickwell.records.requests import Delete, Upsert
from tickwell_spaces.errors import NotFound, Unavailable
from tickwell_spaces.record import Dataset, Record

NOTES, EVENTS, GROUP, AFTER_SLEEP = "notes", "orders", "home", "awake"
REMIND, SLEEPER, CALLER = "agent:remind@v1", "sleeper@v1", "caller@v1"

_SLEEPER_SOURCE = f"""
store = use("any@v1")

def main(args):
    store.chat_send(args["space"], args["chatId"], {{"text": args["text"]}})
    sleep(args["seconds"])
    store.chat_send(args["space"], args["chatId"], {{"text": "{AFTER_SLEEP}"}})
"""
_CALLER_SOURCE = """
store = use("any@v1")

def main(args):
    store.chat_send(args["space"], args["chatId"], {"text": args["text"], "agent": {"name": "caller"}})
    effect("outside.call", {})
"""


class Write(NamedTuple):
    dataset: Dataset
    fields: dict | None
    """None for a delete."""
    before: Record | None
    after: Record


class Workload:
    def __init__(self, world):
        self._world, self._rng, self._numbers = world, world.rng, itertools.count(1)
        self._due, self._standing = {}, []
        self.events, self.requests = defaultdict(list), defaultdict(list)
        """By trigger: the records written once every device held it, and the ids of requests to run it now."""
        self.group, self.owners = [], {}
        """Who is in the group, and every owner that each trigger was given."""

    async def prepare(self):
        first, rng = self._world.machines[0], self._rng
        self.group = rng.sample(self._world.machines, rng.randint(2, 3))
        members = devices.Group(members=[machine.peer for machine in self.group])
        await first.process.spawn(first.act(devices.set_group, GROUP, members))
        for name, source in ((SLEEPER, _SLEEPER_SOURCE), (CALLER, _CALLER_SOURCE)):
            await first.process.spawn(first.act(programs.deploy, name, programs.Deployment(source=source)))

    async def add_phone(self):
        first, phone = self._world.machines[0], targets.Target("phone", "phone", "json://phone", nudge=False)
        await first.process.spawn(first.device.store.write(lambda tx: targets.store(tx, phone)))

    def act(self, action):
        """Start an action on a machine that is awake, if there is one."""
        if awake := [machine for machine in self._world.machines if machine.awake]:
            machine = self._rng.choice(awake)
            machine.process.spawn(action(self, machine))

    async def write_note(self, machine):
        fields = {name: next(self._numbers) for name in self._rng.sample("xyz", self._rng.randint(1, 2))}
        await self._write(machine, NOTES, self._some_note(), fields)

    async def write_history(self, machine, size):
        for _ in range(size // 5_000):
            await self._write(machine, NOTES, f"h{next(self._numbers)}", {"text": "x" * 5_000})

    async def delete_note(self, machine):
        await self._write(machine, NOTES, self._some_note(), None)

    async def remind(self, machine):
        await self.create(machine, REMIND, self._some_ownership())

    async def schedule_sleeper(self, machine):
        await self.create(machine, SLEEPER, self._some_ownership())

    async def schedule_call(self, machine):
        await self.create(machine, CALLER, self._some_ownership())

    async def repeat(self, machine):
        every_s, program = self._rng.choice([1, 3, 4, 5]), self._rng.choice([REMIND, REMIND, REMIND, SLEEPER])
        until = machine.clock.now() + every_s * self._rng.uniform(2, 5)
        terms = self._rng.choice(
            [{}, {"overlap": "allow"}, {"overlap": "allow"}, {"overlap": "allow", "catchUp": True}]
        )
        fields = {"kind": "cron", "spec": {"every_s": every_s}, "until": until} | terms
        return await self.create(machine, program, fields | self._some_ownership())

    async def listen(self, machine, ownership=None):
        spec = {"dataset": EVENTS, "objectId": datasets.on_anchor(self._world.space, EVENTS).object_id}
        fields = {"kind": "event", "spec": spec}
        return await self.create(machine, REMIND, fields | (ownership or self._some_ownership()))

    async def write_event(self, machine):
        known = [each for each in self._standing if all(self._sees(m, each) for m in self._world.machines)]
        if write := await self._write(machine, EVENTS, f"e{next(self._numbers)}", {"x": 1}):
            for trigger_id in known:
                self.events[trigger_id].append(write.after)

    async def run_now(self, machine):
        if (trigger_id := self._some_trigger()) and machine.device:
            with contextlib.suppress(NotFound, Unavailable):
                asked = await machine.act(triggers.run_now, triggers.RunNow(id=trigger_id))
                self.requests[trigger_id].append(asked.id)
                self._world.note(f"{machine.name} asks for a run of {trigger_id}: {asked.id}")

    async def snooze(self, machine):
        if (trigger_id := self._some_trigger()) in self._due:
            await self.edit(machine, trigger_id, {"spec": self._soon(trigger_id)})

    async def delete_trigger(self, machine):
        if trigger_id := self._some_trigger():
            await self._write(machine, datasets.TRIGGERS, trigger_id, None)

    async def cancel(self, machine, trigger_id):
        await self._write(machine, datasets.TRIGGERS, trigger_id, None)
        self._world.truth.cancelled[trigger_id] = self._world.loop.now

    async def change_owner(self, machine, trigger_id=None):
        if trigger_id := trigger_id or self._some_trigger():
            group = self._rng.choice([ONE_OF, ONE_OF, EACH_OF]) + GROUP
            await self.edit(machine, trigger_id, {"owner": group if self._rng.random() < 0.1 else self._some_peer()})

    async def contest_owner(self, _):
        """Several machines give one trigger an owner at about the same moment."""
        trigger_id = self._some_trigger()
        for _ in range(self._rng.randint(2, 4) if trigger_id else 0):
            self.act(lambda self, machine: self.change_owner(machine, trigger_id))
            await asyncio.sleep(self._rng.random() * self._rng.choice([0.01, 0.2]))

    async def change_owner_mid_run(self, _):
        start, runner = await self._world.next_start()
        if runner and runner.awake:
            runner.process.spawn(self.change_owner(runner, start.occurrence[0]))

    async def create(self, machine, program, terms, due_in_s=None):
        """A once, unless the terms give a kind."""
        trigger_id, space = f"t{next(self._numbers)}", self._world.space
        args = {"space": space, "chatId": datasets.general_chat(space), "text": trigger_id}
        if program == SLEEPER:
            args["seconds"] = self._rng.randint(2, 12)
        if "failover" in terms or terms.get("owner", "").startswith(ONE_OF):
            self._world.truth.movable.add(trigger_id)
        self.owners[trigger_id] = [terms.get("owner", "")]
        if "kind" in terms:
            self._standing.append(trigger_id)
        else:
            terms = {"kind": "once", "spec": self._soon(trigger_id, due_in_s)} | terms
        await self._write(machine, datasets.TRIGGERS, trigger_id, {"program": program, "args": args} | terms)
        return trigger_id

    async def edit(self, machine, trigger_id, fields):
        """People edit only what they can see."""
        if self._sees(machine, trigger_id):
            if "owner" in fields:
                self._world.truth.movable.add(trigger_id)
                self.owners[trigger_id].append(fields["owner"])
            await self._write(machine, datasets.TRIGGERS, trigger_id, fields)

    def _sees(self, machine, trigger_id):
        return (datasets.on_anchor(self._world.space, datasets.TRIGGERS), trigger_id) in machine.witnessed.records

    async def _write(self, machine, name, record_id, fields):
        device, process, space = machine.device, machine.process, self._world.space
        dataset = datasets.on_anchor(space, name)
        place = {"objectId": dataset.object_id, "dataset": name}

        def work(tx):
            before = tx.get(dataset, record_id)
            if fields is None:
                device.writer.delete(tx, PERSON, space, Delete.parse(place | {"recordIds": [record_id]}))
            else:
                request = Upsert.parse(place | {"records": [{"id": record_id, "fields": fields}]})
                if rejections := device.writer.upsert(tx, PERSON, space, request).rejections:
                    assert rejections[0].code == "upsert.record_deleted", rejections
                    return None
            return Write(dataset, fields, before, tx.get(dataset, record_id))

        try:
            write = device and await device.store.write(work)
        except Unavailable:  # It is stopping.
            return None
        if write and not process.crashed:
            machine.witnessed.acknowledged.append(write)
            self._world.note(
                f"{machine.name} {'writes ' + ', '.join(fields) + ' of' if fields else 'deletes'} {record_id}"
            )
        return write

    def _soon(self, trigger_id, due_in_s=None):
        """A time that no other write has given."""
        self._due[trigger_id] = due = self._world.loop.now + (due_in_s or self._rng.uniform(-1, 12))
        return {"at": EPOCH + int(due) + next(self._numbers) / 1024 % 1}

    def _some_trigger(self):
        """Mostly one that is about due, since that is when an edit races with a run."""
        if self._standing and self._rng.random() < 0.4:
            return self._rng.choice(self._standing)
        nearest = sorted(self._due, key=lambda trigger_id: abs(self._due[trigger_id] - self._world.loop.now))
        return self._rng.choice(nearest[: self._rng.choice([1, 3, 10])]) if nearest else None

    def _some_ownership(self):
        return self._rng.choice(
            [
                {},
                {"owner": self._some_peer()},
                {"owner": self._some_peer(), "failover": [self._some_peer(), self._some_peer()]},
                {"owner": self._rng.choice([ONE_OF, EACH_OF]) + GROUP},
            ]
        )

    def _some_note(self):
        return f"n{int(self._world.loop.now / 5) + self._rng.randrange(5)}"

    def _some_peer(self):
        return self._rng.choice(self._world.machines).peer
