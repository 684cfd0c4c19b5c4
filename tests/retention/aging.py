"""Let weeks pass on a device, and bring it records as a peer would."""

from tests.support.waiting import until
from tickwell.features.notify import operations
from tickwell.records import settings

HOUR, DAY = 3_600, 86_400


async def age(rig, days):
    """Sweep at least every six days, so that no step is a jump of the clock."""
    await rig.device.sweeper.sweep()
    while days > 0:
        await rig.clock.step(min(days, 6) * DAY)
        await rig.device.sweeper.sweep()
        days -= 6


async def come_back(house, rig):
    """Whoever stayed on starts afresh, or it would drop the new link on noticing that time has passed."""
    for other in house.running:
        await other.stop()
        await other.start()
    house.running.append(await rig.start())


async def keep(rig, **terms):
    await rig.device.store.write(lambda tx: settings.change(tx, rig.space, terms))


async def add_target(rig, service, **options):
    await rig.act(operations.add_target, operations.Add.parse({"url": service.url} | options))


async def notified(rig, service, text):
    """Fire a reminder, and wait until its delivery has ended."""
    await rig.upsert({text: rig.reminder(text, 0)})
    await until(lambda: f"⏰ Reminder: {text}" in service.texts)
    await until(lambda: rig.device.engine.idle)


async def held(rig, dataset):
    return await rig.device.store.read(lambda snapshot: list(snapshot.scan(dataset)))


async def arrive(rig, dataset, *records):
    """One page of a transfer."""
    await rig.device.store.write(lambda tx: [tx.put(dataset, record, (1, 1), synced=True) for record in records])


async def row_counts(rig):
    """Of each table, and of each dataset."""

    def count(snapshot):
        names = snapshot.sql.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        counts = {name: snapshot.sql.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in names}
        by_dataset = "SELECT name, count(*) FROM records JOIN datasets USING (dataset) GROUP BY name"
        return counts | dict(snapshot.sql.execute(by_dataset))

    return await rig.device.store.read(count)
