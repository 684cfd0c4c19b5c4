"""Warnings for whoever writes a trigger that is stored, and may not do what they hope."""

from collections.abc import Callable, Iterator, Sequence

from tickwell import limits
from tickwell.records import datasets, programs
from tickwell.records.authority import lacking
from tickwell.records.fleet import EACH_OF
from tickwell.records.triggers import kinds, options, status, trigger
from tickwell.records.triggers.definition import Action, Definition, Invalid
from tickwell.records.triggers.kinds import Cron, Interval, RecordEvent, SourceEvent
from tickwell.records.triggers.owner_warnings import OwnerWarnings, listening_fault
from tickwell.records.triggers.reminder import REMIND
from tickwell_spaces import catalog
from tickwell_spaces.errors import NotFound
from tickwell_spaces.record import Record
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.sync.presence import Presence
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

REMINDER_CHARS_MAX = limits.chat_text_chars_max - 100  # The message that carries it must fit in a chat.

NO_TIME_LEFT = "It has no time left to fire: see until and maxRuns. Runs count until the schedule itself changes."

Advice = Callable[[Snapshot, str, Action], tuple[str, str] | None]
"""A feature's warning about a trigger, given the full name of the program that it runs: a code and a reason."""


class Advisor:
    """Finds the warnings for triggers that are being written.

    Valid within one batch, whose triggers mostly share a program and a chat.
    """

    def __init__(self, tx: Transaction, space: str, presence: Presence, advice: Sequence[Advice]) -> None:
        self._tx, self._space, self._owner_warnings = tx, space, OwnerWarnings(tx, presence)
        self._advice = advice
        self._programs: dict[str, programs.Found | NotFound] = {}
        self._chats: set[str] = set()

    def warnings(
        self, stored: Record | None, record: Record, written: Fields, running: list[str]
    ) -> Iterator[tuple[str, str]]:
        """Yields a code and a reason for each warning about a write.

        `written` is empty if the write changed nothing. `running` lists the trigger's runs on this device.
        """
        is_redefined = stored and trigger.is_once(record) and _redefined(stored, record)
        if is_redefined and (run_id := self._under_way(record.id) or next(iter(running), None)):
            advice = f"A run that began before this write is still under way. `tickwell cancel {run_id}` stops it."
            yield "trigger.run_under_way", advice
        if trigger.is_spent(record):
            if written.get("lastRunAt"):
                yield "trigger.spent", "The write carried lastRunAt, so the once stays spent. Leave it out to re-arm."
        elif isinstance(defined := trigger.definition(record), Invalid):
            yield "trigger.invalid_spec", defined.cause
        else:
            yield from self._of_action(defined.action, written)
            yield from self._of_kind(record, defined, written)
            if notice := written and self._owner_warnings.outdated_notice(status.view(record)):
                yield "trigger.owner_outdated", notice
            if not stored and not written.get("owner") and (notice := self._owner_warnings.fallback_notice()):
                yield "trigger.active_away", notice

    def _of_kind(self, record: Record, defined: Definition, written: Fields) -> Iterator[tuple[str, str]]:
        when = defined.when
        if ignored := [
            name for name in options.without_effect(kinds.named(record.fields)) if written.get(name) is not None
        ]:
            yield "trigger.ignored_field", f"{ignored[0]} has no effect on a trigger of kind {record.fields['kind']}."
        if isinstance(when, RecordEvent):
            if fault := listening_fault(self._tx, self._space, when.object_id, when.dataset):
                yield "trigger.never_fires", fault
            elif when.dataset in (datasets.TRIGGER_RUNS, datasets.OTHER_RUNS) and when.filter:
                yield "trigger.early_record", "A slow run's record is created before it ends, and an edit is no event."
        elif isinstance(when, SourceEvent):
            if when.source != "webhook" and self._space != catalog.list_spaces(self._tx)[0].id:
                yield "trigger.never_fires", f"Events of {when.source} arrive in the first space only."
        elif isinstance(when, Cron | Interval) and written:
            if status.next_due(record, defined) is None:
                yield "trigger.never_fires", NO_TIME_LEFT
            for warning in when.pattern.warnings if isinstance(when, Cron) and "spec" in written else ():
                yield "trigger.cron_surprise", warning
        if written and status.halted(record):
            yield "trigger.auto_disabled", "It has been switched off, and stays off until enabled is written as true."

    def _of_action(self, action: Action, written: Fields) -> Iterator[tuple[str, str]]:
        if isinstance(program := self._program(action.program), NotFound):
            yield program.code, program.message
        elif missing := lacking(program.grants, action.grants):
            yield (
                "program.lacks_grant",
                f"{program.name} was deployed without the grant {missing[0]}, so its runs will refuse it.",
            )
        elif warning := next(filter(None, (advise(self._tx, program.name, action) for advise in self._advice)), None):
            yield warning
        elif program.name == REMIND and (fault := self._undeliverable(action.args)):
            yield "trigger.undeliverable", f"This reminder will fail: {fault}."
        if "spec" in written and not action.enabled:
            yield "trigger.paused", "It is paused, and will not fire until enabled is true."
        if "autonomy" in written and action.autonomy == "manual":
            yield "trigger.manual", "Its autonomy is manual, so it never starts by itself."
        if written.get("failover") and action.owner.startswith(EACH_OF):
            yield "trigger.ignored_field", "failover has no effect where every member of a group fires."
        if notice := self._owner_warnings.notice(action.owner, tuple(action.failover)):
            yield notice

    def _under_way(self, trigger_id: str) -> str | None:
        runs = self._tx.latest(datasets.on_anchor(self._space, datasets.TRIGGER_RUNS), trigger_id, 3)
        return next((run.id for run in runs if run.fields.get("durationMs") is None), None)

    def _program(self, spec: str) -> programs.Found | NotFound:
        if spec not in self._programs:
            try:
                self._programs[spec] = programs.find(self._tx, self._space, spec)
            except NotFound as refusal:
                self._programs[spec] = refusal
        return self._programs[spec]

    def _undeliverable(self, args: object) -> str | None:
        if not isinstance(args, dict) or not all(isinstance(args.get(name), str) for name in ("space", "chatId")):
            return "args needs space, chatId and text"
        if len(str(args.get("text"))) > REMINDER_CHARS_MAX:
            return f"its text is over {REMINDER_CHARS_MAX:,} characters"
        if (chat := f"{args['space']} {args['chatId']}") not in self._chats:
            try:
                catalog.require_object(self._tx, args["space"], args["chatId"])
            except NotFound as refusal:
                return refusal.message[0].lower() + refusal.message[1:-1]
            if args["chatId"] == datasets.anchor(args["space"]):
                return "args.chatId is the trigger anchor, not a chat"
            self._chats.add(chat)
        return None


def _redefined(stored: Record, record: Record) -> bool:
    return any(stored.stamps.get(name) != record.stamps.get(name) for name in ("spec", "program", "args", "enabled"))
