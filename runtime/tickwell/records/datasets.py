"""The objects and datasets that the runtime gives a meaning to."""

from tickwell_spaces import catalog
from tickwell_spaces.record import Dataset

BUNDLE, ANCHOR_SEED, CHAT_SEED = "bao/v1", "bao/triggers/v1", "bao/chat/v1"

TRIGGERS = "agent_triggers"
TRIGGER_RUNS = "agent_trigger_runs"
TRIGGER_STATE = "agent_trigger_state"
OTHER_RUNS = "agent_runs"
PROGRAMS = "programs"

RESERVED = frozenset(
    [TRIGGER_RUNS, TRIGGER_STATE, OTHER_RUNS, PROGRAMS, "ledger", "runs", "events", "agent_events"]
    + [
        prefix + name
        for name in ("approvals", "audit", "devices", "rota", "secrets", "settings")
        for prefix in ("", "agent_")
    ]
    + ["agent_programs"]
)
"""Upsert and delete refuse these names on every object, for every caller."""


def anchor(space: str) -> str:
    return catalog.child_id(space, BUNDLE, ANCHOR_SEED)


def general_chat(space: str) -> str:
    return catalog.child_id(space, BUNDLE, CHAT_SEED)


def on_anchor(space: str, name: str) -> Dataset:
    return Dataset(space, anchor(space), name)
