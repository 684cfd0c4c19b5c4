"""The promises. Each check yields what is wrong, starting with the name of the promise."""

from collections import Counter

from tests.simulation.workload import AFTER_SLEEP, OWED, SLEEPER
from tickwell.records import datasets, trigger
from tickwell.records.fleet import EACH_OF
from tickwell.runs import receipts
from tickwell_spaces import chat, rows
from tickwell_spaces.query import ORIGIN
from tickwell_spaces.record import Dataset


async def of_state(world, workload):
    """What must come true once the faults have ended."""
    stores = {m.name: await m.process.spawn(m.device.store.read(_everything)) for m in world.members}
    final = stores[world.members[0].name]
    return [
        *_convergence(stores),
        *_nothing_lost(world, stores),
        *_messages(world, workload, final),
        *_runs_ended(final),
    ]


def of_runs(world):
    for first, second, excuse in world.truth.second_runs():
        if not excuse:
            runners = f"{first.machine} at {first.time:.3f} and {second.machine} at {second.time:.3f}"
            yield f"second run: {first.occurrence} by {runners}"
    for (_, due, _), starts in world.truth.starts.items():
        yield from (f"early run: {start}" for start in starts if start.wall < due)


def _everything(snapshot):
    statement = "SELECT space, object, name, id, deleted, doc, state FROM records JOIN datasets USING (dataset)"
    return {(Dataset(*row[:3]), row[3]): rows.decode(*row[3:]) for row in snapshot.sql.execute(statement)}


def _live(store, name):
    return [record for (dataset, _), record in store.items() if dataset.name == name and not record.deleted]


def _convergence(stores):
    (first, ours), *others = stores.items()
    for name, theirs in others:
        for dataset, record_id in sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key)):
            yield f"divergence: {first} and {name} differ on {dataset.name} {record_id}"


def _nothing_lost(world, stores):
    """Every member has all that a surviving home acknowledged or held, or something later."""
    for machine in world.members:
        writes = machine.witnessed.acknowledged
        yield from (f"lost write: {machine.name} did not store {write}" for write in writes if not _took_effect(write))
        held = [((write.dataset, write.after.id), write.after) for write in writes]
        for key, record in [*held, *machine.witnessed.records.items()]:
            for name, store in stores.items():
                if record.deleted and key in store and not store[key].deleted:
                    yield f"revived tombstone: {machine.name} deleted {record.id}, and {name} has it"
                elif key not in store or not _includes(store[key], record):
                    yield f"lost write: {name} lacks what {machine.name} had of {key[0].name} {record.id}"


def _took_effect(write):
    if write.fields is None:
        return write.after.deleted
    stored = all(write.after.fields[name] == value for name, value in write.fields.items())
    return stored and (not write.before or _includes(write.after, write.before))


def _includes(later, earlier):
    def kept(name, stamp):
        held = later.stamps.get(name, "")
        return held > stamp or (held == stamp and later.fields[name] == earlier.fields[name])

    return later.deleted or all(kept(name, stamp) for name, stamp in earlier.stamps.items())


def _messages(world, workload, final):
    occurrences = {start.run: start.occurrence for starts in world.truth.starts.values() for start in starts}
    said = Counter(
        (*occurrences[message.fields[ORIGIN]["run"]], message.fields["text"] == AFTER_SLEEP)
        for message in _live(final, chat.MESSAGES)
    )
    yield from (f"doubled message: {count} for {key[:3]}" for key, count in said.items() if count > 1)
    for record in _live(final, datasets.TRIGGERS):
        if record.fields["kind"] == "once" and not trigger.is_spent(record):
            yield f"lost reminder: {record.id} is not spent"
        for due in OWED[record.fields["kind"]](record.fields):
            for after_sleep in [False, True] if _must_wake(world, record, due) else [False]:
                heard = {key[2] for key in said if key[:2] == (record.id, due) and key[3] == after_sleep}
                if not heard or not heard >= _each_of(world, workload, record):
                    yield f"lost reminder: {record.id} at {due} lacks a message{' after its sleep' * after_sleep}"


def _each_of(world, workload, record):
    """The members that owe a run each. If the owner was ever another, one run may have spent it for all."""
    if not all(owner.startswith(EACH_OF) for owner in workload.owners[record.id]):
        return set()
    return {machine.peer for machine in workload.group if machine in world.members}


def _must_wake(world, record, due):
    """A parked run is lost with its journal."""
    truth = world.truth
    starts = [start for key, starts in truth.starts.items() if key[:2] == (record.id, due) for start in starts]
    lost = any(s.machine in truth.revoked or any(at > s.time for at in truth.restored[s.machine]) for s in starts)
    return record.fields["program"] == SLEEPER and not lost


def _runs_ended(final):
    for receipt in _live(final, datasets.TRIGGER_RUNS):
        if (status := receipt.fields["status"]) in [*receipts.UNENDED, "error"]:
            yield f"bad run: one of {receipt.fields['triggerId']} is left as {status} ({receipt.fields['error']})"
