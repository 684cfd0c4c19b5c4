"""A whole device in the test's own process, on a fake clock: real database, real sandbox workers."""

import contextlib
import re

from tests.support.clock import instant
from tests.support.rest import at_rest
from tests.support.waiting import NotYet, until
from tickwell.device import open_device
from tickwell.features.agent.operations import ToolCall, call_tool
from tickwell.operations import diagnosis, listing, programs, runs, work
from tickwell.operations.context import Context
from tickwell.records import datasets, settings
from tickwell.records.authority import PERSON
from tickwell.records.requests import Delete, Message, Upsert
from tickwell.runs import approvals
from tickwell_spaces import ids
from tickwell_spaces.query import Query
from tickwell_spaces.record import Dataset


class Rig:
    def __init__(self, home, clock, options=None):
        self.home, self.clock, self.options = home, clock, options
        self._stack = contextlib.AsyncExitStack()

    async def start(self):
        self.device = await self._stack.enter_async_context(open_device(self.home, self.clock, self.options))
        self.space, self.peer = self.device.space, self.device.peer_id
        self.anchor, self.chat = datasets.anchor(self.space), datasets.general_chat(self.space)
        return self

    async def stop(self):
        await self._stack.aclose()

    async def restart(self, at=None):
        """Stop, and start again at this time of day."""
        await self.stop()
        if at:
            await self.clock.step(instant(at) - self.clock.wall)
        await self.start()
        await self.settle()

    def __repr__(self):
        return self.home.path.name

    @property
    def idle(self):
        parts = ("scheduler", "engine", "health")
        busy = [name for name in parts if not getattr(self.device, name).idle]
        return not busy or NotYet(f"{self} is not at rest. Busy: {', '.join(busy)}.")

    async def settle(self):
        """Return when nothing more will happen until the clock moves."""
        __tracebackhide__ = True

        async def settled():
            return await at_rest() and self.idle

        await until(settled, every_s=0.0005)

    async def advance(self, seconds):
        """Let the runs that are under way finish or park, move the clock in one jump, and settle."""
        await until(self.has_no_run_under_way, every_s=0.0005)
        await self.clock.advance(seconds)
        await self.settle()

    async def has_no_run_under_way(self):
        return await at_rest() and (self.device.engine.idle or NotYet("If a run is held up, move `rig.clock` itself."))

    async def advance_to(self, iso):
        await self.advance(instant(iso) - self.clock.wall)

    def context(self, caller=PERSON):
        return Context(self.device, caller, self.space)

    async def act(self, operation, *args, caller=PERSON):
        """Call an operation's function."""
        return await self.context(caller).call(operation, *args)

    def reminder(self, text, after, **fields):
        args = {"space": self.space, "chatId": self.chat, "text": text}
        spec = {"at": self.clock.wall + after}
        return {"kind": "once", "spec": spec, "program": "agent:remind@v1", "args": args} | fields

    async def upsert(self, records, dataset=datasets.TRIGGERS, caller=PERSON):
        rows = [{"id": record_id, "fields": fields} for record_id, fields in records.items()]
        request = Upsert.parse({"objectId": self.anchor, "dataset": dataset, "records": rows})
        return await self.device.store.write(lambda tx: self.device.writer.upsert(tx, caller, self.space, request))

    async def delete(self, *ids, dataset=datasets.TRIGGERS, caller=PERSON):
        request = Delete.parse({"objectId": self.anchor, "dataset": dataset, "recordIds": list(ids)})
        await self.device.store.write(lambda tx: self.device.writer.delete(tx, caller, self.space, request))

    async def query(self, dataset, **options):
        where = Dataset(self.space, self.chat if dataset == "chat_messages" else self.anchor, dataset)
        return (await self.device.store.query(where, Query.parse(options))).records

    async def trigger(self, trigger_id):
        return next(iter(await self.query(datasets.TRIGGERS, filter={"id": trigger_id})), None)

    async def listed(self, **wanted):
        return (await self.act(listing.list_triggers, listing.Wanted(**wanted))).triggers

    async def runs(self, trigger_id):
        return await self.query(datasets.TRIGGER_RUNS, filter={"triggerId": trigger_id})

    async def statuses(self, trigger_id):
        return [run["status"] for run in await self.runs(trigger_id)]

    async def said(self):
        """The chat's texts, without what a reminder puts before its own, or after it when it is late."""
        return [
            re.sub(r"^⏰ Reminder: | \(was due .*\)$", "", each["text"]) for each in await self.query("chat_messages")
        ]

    async def silence_agent(self):
        await self.device.store.write(lambda tx: settings.change(tx, self.space, {"answerChat": False}))

    async def tell(self, text, caller=PERSON, **fields):
        """Post to the chat, and give the message's id."""
        message, message_id = Message.parse({"text": text, "tz": "UTC"} | fields), ids.fresh()
        await self.device.store.write(
            lambda tx: self.device.writer.post(tx, caller, self.space, self.chat, message, message_id)
        )
        return message_id

    async def ask(self, text, caller=PERSON, **fields):
        """What the chat agent has replied, once it has nothing more to do."""
        message_id = await self.tell(text, caller, **fields)
        await self.settle()
        return "\n".join(await self.replies(message_id))

    async def replies(self, message_id):
        return [reply["text"] for reply in await self.query("chat_messages", filter={"replyToMessageId": message_id})]

    async def approvals(self):
        return await self.query(datasets.APPROVALS, filter={"status": "pending"})

    async def answer(self, decision="approve"):
        """Answer the one request that waits."""
        [asked] = await self.approvals()
        await self.device.store.write(lambda tx: approvals.answer(tx, PERSON, self.peer, asked["id"], decision))
        await self.settle()
        return asked

    async def enqueue(self, request, caller=PERSON):
        return (await self.act(work.enqueue, request, caller=caller)).id

    async def call_tool(self, name, given, caller=PERSON):
        return await self.act(call_tool, name, ToolCall(input=given, tz="UTC"), caller=caller)

    async def why(self, trigger_id):
        return (await self.act(diagnosis.why, diagnosis.Why(id=trigger_id, tz="UTC"))).why

    async def cancel_run(self, run_id):
        return (await self.act(runs.cancel_run, run_id)).result

    async def deploy(self, name, source, caller=PERSON):
        await self.act(programs.deploy, name, programs.Deployment(source=source), caller=caller)

    async def run(self, source, caller=PERSON, **options):
        """Run a script that has `c` (any@v1), `space`, `anchor` and `chat`."""
        names = {"space": self.space, "anchor": self.anchor, "chat": self.chat}
        body = {"source": 'c = use("any@v1")\n' + source, "globals": names} | options
        return await runs.start(self.context(caller), runs.RunRequest.parse(body))
