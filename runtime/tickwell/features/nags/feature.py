"""Nags, and the snoozes that buttons ask for."""

from tickwell.features.feature import Feature
from tickwell.features.nags import queue
from tickwell.records import datasets, occurrences
from tickwell.records.triggers.reminder import REMIND
from tickwell.runs.run import Run
from tickwell.runs.transitions import RunHooks
from tickwell_spaces.transaction import Transaction

_SOONEST_TAP_S = 3  # The phone's server rings no sooner after the due time.


class _DoneBeforeItFired(RunHooks):
    def on_transition(self, tx: Transaction, run: Run) -> None:
        """Completes the history of an occurrence that was answered on the phone while every device was off."""
        is_reminder = run.status == "ok" and run.spec.program == REMIND
        if is_reminder and (fired := run.spec.occurrence) and tx.now > fired.at + _SOONEST_TAP_S:
            state = occurrences.get(tx, occurrences.Ref(fired.space, fired.trigger, fired.at))
            if state.done_at is not None:
                occurrences.show_on_receipts(tx, state)


NAGS = Feature(
    migrations={"nags": queue.MIGRATIONS},
    record_hooks={
        datasets.TRIGGERS: [queue.follow_trigger],
        datasets.OCCURRENCES: [queue.follow_occurrence],
        datasets.SETTINGS: [queue.follow_settings],
    },
    run_hooks=[_DoneBeforeItFired],
    queues=[queue.NagQueue],
)
