"""How far a run has come, as a field of its record: the host side of progress@v1."""

from functools import partial
from typing import Annotated, Literal, cast

from pydantic import AfterValidator, Field

from tickwell import limits
from tickwell.records import datasets
from tickwell.records.authority import Caller
from tickwell.records.requests import Id, Message, not_blank
from tickwell.records.writer import RecordWriter
from tickwell.runs import receipts, tables
from tickwell.runs.effect import Call, Effect, Input, Write
from tickwell.runs.transitions import Transitions
from tickwell_spaces.errors import NotFound, excerpt, shortened
from tickwell_spaces.models import Model
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

Count = Annotated[float, Field(ge=0), AfterValidator(lambda count: int(count) if count % 1 == 0 else count)]


class Report(Input):
    job: Annotated[Id, AfterValidator(not_blank)]
    message: str | None = None


class Start(Report):
    total: Count | None = None


class Tick(Start):
    done: Count | None = None


class Chat(Model):
    """The chat to notify. By default, the general chat of the run's space."""

    space: Id | None = None
    chat_id: Id | None = None


class End(Report):
    notify: Chat | None = None

    def grants_needed(self, caller: Caller) -> list[str]:
        space = self.notify.space if self.notify else None
        return [] if space in (None, caller.space) else [f"space:{space}"]


def effects(writer: RecordWriter, transitions: Transitions) -> dict[str, Effect]:
    def start(tx: Transaction, call: Call, request: Start) -> None:
        show(tx, call, request, _fresh(request.job) | {"total": request.total})

    def tick(tx: Transaction, call: Call, request: Tick) -> None:
        last = _last(tx, call, request.job)
        done = cast(float, last["done"]) + 1 if request.done is None else request.done
        total = last["total"] if request.total is None else request.total
        show(tx, call, request, last | {"done": done, "total": total, "state": "running"})

    def end(state: Literal["done", "failed"], tx: Transaction, call: Call, request: End) -> None:
        last = _last(tx, call, request.job)
        done = last["total"] if state == "done" and last["total"] is not None else last["done"]
        show(tx, call, request, last | {"done": done, "message": None, "state": state})
        if request.notify:
            _notify(tx, writer, call, request, request.notify, state)

    def show(tx: Transaction, call: Call, request: Report, progress: Fields) -> None:
        run_id = call.caller.run or ""
        if not receipts.find(tx, run_id) and (run := tables.load(tx.sql, run_id)):
            transitions.write_receipt(tx, run)  # A quick run has none until it ends.
        if request.message is not None:
            progress["message"] = shortened(request.message, limits.progress_message_chars_max)
        if receipt := receipts.find(tx, run_id):
            receipt.update(tx, {"progress": progress})

    return {
        "progress.done": Write(End, partial(end, "done"), harmless=True),
        "progress.fail": Write(End, partial(end, "failed"), harmless=True),
        "progress.start": Write(Start, start, harmless=True),
        "progress.tick": Write(Tick, tick, harmless=True),
    }


def _fresh(job: str) -> Fields:
    return {"job": job, "done": 0, "total": None, "message": None, "state": "running"}


def _last(tx: Transaction, call: Call, job: str) -> Fields:
    """Returns a job's progress so far. A run shows one job at a time, so naming another begins that one."""
    last = receipt.progress if (receipt := receipts.find(tx, call.caller.run or "")) else None
    return last if last and last["job"] == job else _fresh(job)


def _notify(tx: Transaction, writer: RecordWriter, call: Call, request: End, chat: Chat, state: str) -> None:
    space = chat.space or call.caller.space or ""
    chat_id = chat.chat_id or datasets.general_chat(space)
    text = f"{request.job} {state}" + (f": {request.message}" if request.message else "")
    agent = {"name": f"trigger:{request.job}", "done": True}
    # A long message is no reason to fail a job that has done its work.
    message = Message(text=shortened(text, limits.chat_text_chars_max), agent=agent)
    try:
        writer.post(tx, call.caller, space, chat_id, message, call.new_id(chat_id))
    except NotFound:
        advice = "notify takes True or a chat's id; the text to post goes in message."
        raise NotFound("progress.no_chat", f"There is no chat {excerpt(chat_id)} in that space. {advice}") from None
