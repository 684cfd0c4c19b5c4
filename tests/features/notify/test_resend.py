"""One press of Resend, or several at about the same time, gives one further notice."""

import asyncio

import pytest

from tests.features.notify.test_delivery import add, log, reaches, remind
from tests.support.waiting import until
from tickwell.features.notify import deliveries
from tickwell.runs.work import ledger


async def failing(rig, service):
    """Returns the id of a delivery that has failed once, at a service that has since recovered."""
    await add(rig, service)
    service.status = 502
    await rig.upsert({"r": rig.reminder("pill", 0, owner=rig.peer)})
    [delivery] = await reaches(rig, "failing")
    service.status = 200
    return delivery.id


async def press(rig, work_id):
    return (await rig.act(deliveries.resend, work_id)).id


async def press_during_the_retry(rig, owner, service, work_id):
    service.gate.clear()
    await owner.clock.advance(1)
    await until(lambda: len(service.requests) == 2)
    pressing = asyncio.ensure_future(press(rig, work_id))
    await until(lambda: owner.device.store.read(lambda seen: ledger.is_cancel_requested(seen, owner.space, work_id)))
    service.status = 200
    service.gate.set()
    return await pressing


@pytest.mark.parametrize("is_elsewhere", [False, True])
@pytest.mark.parametrize(("answer", "statuses"), [(200, ["sent"]), (502, ["sent", "resent"])])
async def test_a_press_during_a_retry(house, service, is_elsewhere, answer, statuses):
    owner = await house.add("server")
    console = await house.add("laptop") if is_elsewhere else owner
    first = await failing(owner, service)
    await house.settle()
    service.status = answer
    returned = await press_during_the_retry(console, owner, service, first)
    await house.settle()
    await house.advance(3)
    assert len(service.taken) == 1
    assert (await reaches(console, *statuses))[0].id == returned


async def test_a_press_just_after_a_retry_went_through(rig, service):
    first = await failing(rig, service)
    await rig.advance(1)
    assert await press(rig, first) == first
    await reaches(rig, "sent")
    assert len(service.taken) == 1


async def test_presses_before_during_and_after_the_new_delivery(rig, service):
    first = await failing(rig, service)
    service.gate.clear()
    returned = {*await asyncio.gather(press(rig, first), press(rig, first))}
    await until(lambda: service.taken)
    returned.add(await press(rig, first))
    service.gate.set()
    await rig.settle()
    returned.add(await press(rig, first))
    await rig.advance(3_600)
    assert len(service.taken) == len(returned) == 1


@pytest.mark.parametrize("is_owner_off", [False, True])
async def test_presses_on_two_devices(house, service, is_owner_off):
    laptop, desktop, owner = [await house.add(name) for name in ("laptop", "desktop", "server")]
    await add(owner, service, name="phone")
    await owner.upsert({"r": owner.reminder("pill", 0, owner=owner.peer)})
    [sent] = await reaches(owner, "sent")
    await house.settle()
    if is_owner_off:
        await house.stop(owner)
        while any(rig.device.mesh.presence.can_fire(owner.peer) for rig in house.running):
            await house.advance(1)
    returned = {*await asyncio.gather(press(laptop, sent.id), press(desktop, sent.id))}
    await house.settle()
    assert (len(service.taken), len(returned)) == (2, 1)
    [again] = [each for each in await reaches(laptop, "sent", "sent") if each.id in returned]
    assert (again.device == owner.peer) != is_owner_off


async def test_presses_on_two_devices_for_a_delivery_that_is_failing(house, service):
    owner, laptop = await house.add("server"), await house.add("laptop")
    first = await failing(owner, service)
    await house.settle()
    await asyncio.gather(press(laptop, first), press(owner, first))
    await house.advance(3)
    assert len(service.taken) == 1


async def test_a_device_that_has_just_gone_off_is_not_waited_for(house, service):
    laptop, owner = await house.add("laptop"), await house.add("server")
    first = await failing(owner, service)
    await house.settle()
    await house.stop(owner)
    pressing = asyncio.ensure_future(press(laptop, first))
    while laptop.device.mesh.presence.can_fire(owner.peer):
        await house.advance(1)
    await pressing
    assert (await reaches(laptop, "sent", "resent"))[0].device == laptop.peer
    await house.start(owner)
    await house.advance(3)
    assert len(service.taken) == 1


async def test_a_sent_notice_can_be_sent_again_on_purpose(rig, service):
    await add(rig, service)
    await remind(rig, "pill")
    [sent] = await reaches(rig, "sent")
    second = await press(rig, sent.id)
    await rig.settle()
    await press(rig, second)
    await rig.settle()
    await rig.advance(60)
    await press(rig, sent.id)
    await rig.settle()
    assert len(service.taken) == len(await log(rig)) == 4
