"""Checks this device's link to each peer and to the relay. Pure."""

from tickwell.admin.doctor.checks import Check, failed, ok, warning
from tickwell.operations.devices import Listing, Member, RelayStatus
from tickwell.records.fleet import APP
from tickwell.times.zones import distance

_LAG_RECORDS_MAX = 100  # A peer confirms only with its next heartbeat, so a busy device always lags a little.


def examine(listing: Listing, now: float) -> list[Check]:
    if listing.removed:
        message = "This device was removed from its account. It neither fires nor syncs triggers."
        return [failed("peers.removed", message, "To come back, `tickwell join` from an empty home.")]
    others = [member for member in listing.devices if member.peer_id != listing.self]
    checks = [_link(member, now) for member in others] or [ok("peers.link", "This is the account's only device.")]
    for member in others:
        if member.peer_id == listing.active[APP] and not member.connected:
            message = f"The active device, {member.name}, is away, so new triggers stay on the device that writes them."
            checks.append(warning("peers.active", message, "Start it, or run `tickwell devices activate`."))
    return checks + ([_relay(listing.relay)] if listing.relay else [])


def _relay(relay: RelayStatus) -> Check:
    lag = f"Records to send: {relay.unsent:,}. Messages to read: {relay.unread:,}."
    if relay.problem:
        return failed("peers.relay", f"{relay.problem} {lag}", "Check the server, and the --relay options of `serve`.")
    if not relay.connected or max(relay.unsent, relay.unread) > _LAG_RECORDS_MAX:
        return warning("peers.relay", f"This device is catching up with the relay. {lag}", "Run this again shortly.")
    return ok("peers.relay", f"The relay at {', '.join(relay.urls)} is connected. {lag}")


def _link(member: Member, now: float) -> Check:
    name, lag = member.name, f"{member.lag or 0:,} record{'s' * (member.lag != 1)}"
    if member.cannot_fire:
        return failed("peers.link", f"{name} cannot fire: {member.cannot_fire}.", "Run `tickwell doctor` there.")
    if member.problem:
        return failed("peers.link", f"Sync with {name} is hindered. {member.problem}", "Run `tickwell doctor` there.")
    if not member.connected:
        seen = (
            "never seen" if member.last_seen_at is None else f"last seen {distance(min(member.last_seen_at - now, -1))}"
        )
        message = f"{name} is away ({seen})" + (f", and has yet to confirm {lag}." if member.lag else ".")
        advice = f"Start it and check its network. If it is gone for good: tickwell devices revoke {member.peer_id[:8]}"
        return warning("peers.link", message, advice)
    if (member.lag or 0) > _LAG_RECORDS_MAX:
        return warning(
            "peers.link", f"{name} is {lag} behind.", "If that does not shrink, run `tickwell doctor` there."
        )
    return ok("peers.link", f"{name} is connected" + (f", with {lag} on the way." if member.lag else "."))
