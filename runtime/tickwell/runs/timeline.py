"""The stages that a run has been through. Its record keeps only those between the first and the last."""

from typing import Any

from tickwell import limits
from tickwell_spaces.values import Fields

_ENDINGS = {"ok": "done", "error": "failed", "interrupted": "failed"}
_OPENINGS = ("queued", "triage", "awaiting_claim", "awaiting_human")
"""What a run did before one of these is not shown as a stage."""


def extended(stages: Any, stage: str, now: float) -> list[Any]:
    """A wait for a person that turns out to be a claim is one stage."""
    stages = list(stages or ())
    if stages and stages[-1][0] == "awaiting_human" and stage == "awaiting_claim":
        stages.pop()
    return stages if stages and stages[-1][0] == stage else [*stages, [stage, now]][-limits.timeline_stages_max :]


def of(receipt: Fields) -> list[Fields]:
    fields: Any = receipt
    stages = list(fields.get("stages") or [])
    if stages[1:] and stages[0][0] == "running" and stages[1][0] in _OPENINGS:
        del stages[0]
    elif stages and stages[0][0] == "running":
        stages[0] = ["running", fields["ts"]]
    elif fields["status"] != "skipped" and not (stages and stages[0][0] in _OPENINGS):
        stages.insert(0, ["running", fields["ts"]])
    if fields.get("endedAt") is not None:
        stages.append([_ENDINGS.get(fields["status"], fields["status"]), fields["endedAt"]])
    triggered = min(fields.get("scheduledAt") or fields["ts"], *(at for _, at in stages))
    return [{"stage": stage, "at": at} for stage, at in [["triggered", triggered], *stages]]
