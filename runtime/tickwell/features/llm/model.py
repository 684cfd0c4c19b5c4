"""The account's language model.

The setting is one hidden field of a record in the account's space, which no caller can name. Being one field, edits on
two devices cannot merge into one's key with the other's URL.
"""

from dataclasses import asdict, dataclass, field
from typing import Literal, TypeAlias

from tickwell.records import stored
from tickwell_spaces.record import ACCOUNT, HIDDEN, Dataset
from tickwell_spaces.snapshot import Snapshot
from tickwell_spaces.transaction import Transaction

Provider: TypeAlias = Literal["openai", "anthropic"]

_MODELS, _ID, _FIELD = Dataset(ACCOUNT, "", "models"), "default", f"{HIDDEN}setting"
_HOSTED = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


@dataclass(frozen=True)
class Setting:
    provider: Provider
    name: str
    """The model that answers, unless a call names another."""
    url: str | None = None
    """None for the provider's own service."""
    key: str | None = field(default=None, repr=False)

    @property
    def base_url(self) -> str:
        return self.url or _HOSTED[self.provider]


def load(snapshot: Snapshot) -> Setting | None:
    return snapshot.of_account(_read)


def store(tx: Transaction, setting: Setting) -> None:
    _require_known(tx)
    tx.set(_MODELS, _ID, {_FIELD: asdict(setting)})


def clear(tx: Transaction) -> Setting | None:
    """Gives the setting that there was."""
    if setting := load(tx):
        tx.set(_MODELS, _ID, {_FIELD: None})  # A tombstone would burn the id.
    else:
        _require_known(tx)
    return setting


def _require_known(snapshot: Snapshot) -> None:
    record = snapshot.get(_MODELS, _ID)
    stored.require_known(Setting, record and record.fields.get(_FIELD), "The model's setting")


def _read(snapshot: Snapshot) -> Setting | None:
    record = snapshot.get(_MODELS, _ID)
    return stored.read(Setting, record and record.fields.get(_FIELD))
