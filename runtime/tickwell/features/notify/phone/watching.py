"""Runs a task for as long as the account's phone stays as it is."""

from collections.abc import Callable, Coroutine

from tickwell.features.notify import targets
from tickwell.features.notify.targets import Phone, Target
from tickwell.features.sources import woken_by
from tickwell.operations.context import Services
from tickwell_spaces.supervisor import race

Work = Callable[[Target, Phone], Coroutine[None, None, None]]


async def with_each_phone(device: Services, work: Work, after: Work | None = None) -> None:
    """Starts `work` afresh whenever the phone changes. `after` is called once a phone has been removed."""

    async def until_another(found: tuple[Target, Phone] | None) -> None:
        while await device.store.read(targets.phone) == found:
            await changed.wait()
            changed.clear()

    with woken_by(device.store, lambda change: change.dataset in targets.DATASETS) as changed:
        found = await device.store.read(targets.phone)
        while True:
            await (race(work(*found), until_another(found)) if found else until_another(None))
            former, found = found, await device.store.read(targets.phone)
            if after and former and (not found or found[0].id != former[0].id):
                await after(*former)
