"""Posts in the chat for a turn that cannot reply itself, because it waits for a person or has failed."""

from tickwell.records import datasets
from tickwell.runs.run import ChatTurn, Run
from tickwell.runs.states import has_ended
from tickwell.runs.transitions import RunHooks
from tickwell_spaces import chat, ids
from tickwell_spaces.errors import shortened
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

AGENT = "bao"

_QUOTED_CHARS_MAX = 2_000


class Replies(RunHooks):
    def on_approval_request(self, tx: Transaction, run: Run, approval_id: str, action: str) -> None:
        how = f"To confirm: tickwell approve {approval_id}\nTo refuse: tickwell deny {approval_id}"
        if len(action) > _QUOTED_CHARS_MAX:
            how = f"That is only its start. Read all of it first: tickwell approvals\n{how}"
        text = f"Shall I do this? {shortened(action, _QUOTED_CHARS_MAX)}\n{how}"
        _post(tx, run, approval_id, text, {"approvalId": approval_id})

    def on_transition(self, tx: Transaction, run: Run) -> None:
        if isinstance(run.spec.cause, ChatTurn) and has_ended(run.status) and run.status != "ok":
            cause = shortened(run.result.error or "", _QUOTED_CHARS_MAX).partition("\n")[0]
            text = f"I did not do that. {cause}" if run.status == "denied" else f"I could not finish. {cause}"
            _post(tx, run, "ending", text, {"done": True})


def _post(tx: Transaction, run: Run, occasion: str, text: str, agent: Fields) -> None:
    spec = run.spec
    if spec.reply_to:
        fields: Fields = {"text": text, "agent": {"name": AGENT, **agent}, "replyToMessageId": spec.reply_to}
        message_id = spec.key[:8] + ids.derive(spec.key, occasion)
        chat.post(
            tx,
            spec.space,
            datasets.general_chat(spec.space),
            message_id,
            fields | {ORIGIN: run.caller.origin.as_json()},
        )
