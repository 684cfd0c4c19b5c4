"""Sends a reminder to the phone, unless its server has rung it already."""

import contextlib

from tickwell.features.notify.phone import cards, ntfy
from tickwell.features.notify.targets import Phone, Target
from tickwell.records.occurrences import Ref, State
from tickwell_spaces.errors import Refusal

LAG_S = 3
"""The server holds a notice for this long past its time, so that a device which is on replaces it first."""

_IN_TIME_S = LAG_S / 2


async def remind(target: Target, phone: Phone, state: State, nags: int, words: cards.Words, now: float) -> str | None:
    """Sends a reminder's notice, or a nag's. Returns why not, if there is no need."""
    may_have_rung = not nags and (phone.ahead or state.is_ahead) and now > state.ref.at + _IN_TIME_S
    if may_have_rung and await _server_has_it(target, phone, state, now):
        return "The phone's server sent it."
    await ntfy.publish(phone, cards.of_reminder(target, phone, state.ref, nags, words, now))
    if nags:
        with contextlib.suppress(Refusal):  # The nag has arrived, and must not be sent again.
            await withdraw_earlier(phone, state.ref, nags)
    return None


async def withdraw_earlier(phone: Phone, ref: Ref, nags: int) -> None:
    """Takes the notices before a nag off the phone. The server is asked which, since an outage leaves gaps."""
    last_events = {each.sequence_id: each.event for each in await ntfy.holdings(phone, phone.topic, max(ref.at - 1, 1))}
    last_events.setdefault(cards.reminder_sequence(ref, nags - 1), "message")  # The server may have forgotten it.
    for sequence in (cards.reminder_sequence(ref, count) for count in range(nags)):
        if last_events.get(sequence) == "message":
            await ntfy.withdraw(phone, sequence)


async def _server_has_it(target: Target, phone: Phone, state: State, now: float) -> bool:
    """Asks the server, which may have lost it. Once the server no longer remembers, the record is believed."""
    kept_until = state.fields.get("aheadKeptUntil")
    if str(state.fields.get("ahead")).startswith(target.id) and isinstance(kept_until, int) and now >= kept_until:
        return True
    held = await ntfy.holdings(phone, phone.topic, state.ref.at - 1)
    return any(each.sequence_id == state.ref.id and each.event == "message" for each in held)
