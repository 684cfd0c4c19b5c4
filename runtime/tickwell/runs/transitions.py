"""Every change of a run's state, with all that follows from it: its record, its trigger's rollup, and a retry."""

from collections.abc import Callable
from dataclasses import dataclass

from tickwell.features.agent import replies
from tickwell.records import datasets
from tickwell.records.triggers import status, trigger
from tickwell.records.triggers.definition import Invalid
from tickwell.runs import children, receipts, rollups, tables
from tickwell.runs.rollups import Outcome
from tickwell.runs.run import Run, RunSpec
from tickwell.runs.states import Status, has_ended
from tickwell.runs.stopping import RUN_ELSEWHERE
from tickwell.runs.work import attempts
from tickwell.sandbox.program import Program
from tickwell_spaces.transaction import Transaction


@dataclass(frozen=True)
class Transitions:
    device: str
    note_wake: Callable[[float], None]

    def queue(
        self, tx: Transaction, spec: RunSpec, wake_at: float | None = None, program: Program | None = None
    ) -> Run:
        """Store a run that starts at a time, or else when its trigger has no other. By default it is linked then."""
        run = Run(spec.run_id(self.device), spec, program or Program(spec.program, {}), tx.now, "queued", wake_at)
        tables.insert(tx.sql, run)
        self._show(tx, run)
        return run

    def move(self, tx: Transaction, run: Run, old: Status) -> Run:
        tables.move(tx.sql, run, old, tx.now)
        self._show(tx, run)
        if has_ended(run.status):
            self._conclude(tx, run)
        if run.spec.reply_to and run.status != "running":
            self.note_wake(0)  # The next message may have its turn.
        if not (occurrence := run.spec.occurrence):
            return run
        if retry := self._retry(tx, run):
            rollups.roll_up(tx, occurrence, Outcome(retry.id, "retrying", run.started_at, run.result.error))
        elif run.status != "running" and not _gave_way(tx, run):  # A run that parks has consumed its shot.
            duration_ms = round(run.duration_ms, 1) if has_ended(run.status) else None
            began = (old, run.status, run.spec.attempt) != ("queued", "cancelled", 1)
            outcome = Outcome(run.id, run.status, run.started_at, run.result.error, duration_ms, began)
            rollups.roll_up(tx, occurrence, outcome)
        if has_ended(run.status) and tables.release_next(tx.sql, occurrence.space, occurrence.trigger):
            self.note_wake(0)
        return run

    def hasten(self, tx: Transaction, run_id: str, by: float) -> None:
        tables.hasten(tx.sql, run_id, by)
        self.note_wake(by)

    def commit_to(self, tx: Transaction, run: Run) -> None:
        """The run is about to change something outside, which consumes its shot."""
        receipts.write(tx, run, self.device)
        if occurrence := run.spec.occurrence:
            rollups.roll_up(tx, occurrence, Outcome(run.id, "running", run.started_at))

    def _conclude(self, tx: Transaction, run: Run) -> None:
        spec = run.spec
        if run.status != "ok" and children.dismiss(tx.sql, run.id):
            self.note_wake(0)
        if spec.is_work:
            attempts.conclude(tx, self, run)
        elif spec.parent:
            if children.note_end(tx.sql, spec.parent, run):
                self.hasten(tx, spec.parent, 0)
        elif run.status != "ok":
            replies.account_for(tx, run)

    def _show(self, tx: Transaction, run: Run) -> None:
        receipts.write(tx, run, self.device)
        if run.wake_at is not None:
            self.note_wake(run.wake_at)

    def _retry(self, tx: Transaction, run: Run) -> Run | None:
        """The next attempt shares the occurrence's key, so a message that the last one posted is not posted again."""
        spec, occurrence = run.spec, run.spec.occurrence
        if run.status not in rollups.FAILED or not occurrence or run.calling or tables.stop_state(tx.sql, run.id)[1]:
            return None
        record = tx.live(datasets.on_anchor(spec.space, datasets.TRIGGERS), occurrence.trigger)
        if not record or isinstance(defined := trigger.definition(record), Invalid):
            return None
        terms, is_wanted = defined.action.retry, occurrence.by_hand or status.is_switched_on(record, defined)
        if (
            not terms
            or spec.attempt >= terms.attempts
            or not is_wanted
            or not trigger.is_current(record, occurrence.version)
        ):
            return None
        return self.queue(tx, spec._replace(attempt=spec.attempt + 1), tx.now + terms.pause_s(spec.attempt))


def _gave_way(tx: Transaction, run: Run) -> bool:
    """Then the outcome is the other device's to write. This one's would stop that run as its rival."""
    return run.status == "cancelled" and tables.stop_state(tx.sql, run.id)[1] == RUN_ELSEWHERE
