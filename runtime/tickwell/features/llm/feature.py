"""The account's language model, which guests can ask."""

from typing import Any

from tickwell.features.feature import Feature
from tickwell.features.llm import effects, model, operations
from tickwell.records.authority import MODELS
from tickwell.records.triggers.definition import PROMPT, Action
from tickwell.runs.run import Run
from tickwell.runs.transitions import RunHooks
from tickwell_spaces import values
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.values import Fields


class _Usage(RunHooks):
    def receipt_fields(self, run: Run) -> Fields:
        """Returns the tokens that the run's model calls took."""
        calls: list[Any] = [values.load(each.output) for each in run.journal if each.effect == effects.CHAT and each.ok]
        if not calls:
            return {}
        tokens = {side: sum(call["usage"][side] for call in calls) for side in ("input", "output")}
        return {"usage": {**tokens, "calls": len(calls)}}


def _warn_of_missing_model(snapshot: Snapshot, program: str, action: Action) -> tuple[str, str] | None:
    if program == PROMPT and not (MODELS in action.grants and model.load(snapshot)):
        return "trigger.no_model", "A prompt needs the grant llm, and a model. `tickwell model set` chooses one."
    return None


LLM = Feature(
    effects=effects.effects, operations=operations.OPERATIONS, run_hooks=[_Usage], advice=[_warn_of_missing_model]
)
