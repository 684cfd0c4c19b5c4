"""Reminders as notifications, on a private bus."""

import sys

import pytest

from tests.features.desktop.test_desktop import session  # noqa: F401
from tests.support.waiting import until
from tickwell import limits
from tickwell.operations import finishing, reminders, spaces

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="D-Bus is used only on Linux")

SERVICE = "org.freedesktop.Notifications"


class Screen:
    def __init__(self):
        self.calls, self.closed = [], []

    def answer(self, member, _path):
        body = self.service.body
        if member == "GetCapabilities":
            return "as", ["actions", "body", "body-markup"]
        (self.calls if member == "Notify" else self.closed).append(body)
        return "u", len(self.calls)

    async def shown(self, count):
        await until(lambda: len(self.calls) >= count)
        return [call[3] for call in self.calls]

    async def press(self, number, label):
        actions = self.calls[number - 1][5]
        key = actions[actions.index(label) - 1]
        await self.service.signal("/org/freedesktop/Notifications", SERVICE, "ActionInvoked", "us", number, key)


@pytest.fixture
async def screen(session):  # noqa: F811
    made = Screen()
    made.service = await session.serve(SERVICE, made.answer)
    return made


async def remind(rig, text, **options):
    return (await rig.act(reminders.remind, reminders.Remind.parse({"when": "now", "text": text} | options))).id


async def test_a_reminder_shows_with_no_set_up_and_its_buttons_answer(screen, rig):
    pill = await remind(rig, "<b>pill</b> & water", priority="urgent")
    await screen.shown(1)
    app, _, _, title, body, _, hints, _ = screen.calls[0]
    assert (app, title, body) == ("tickwell", "<b>pill</b> & water", "⏰ Reminder: &lt;b&gt;pill&lt;/b&gt; &amp; water")
    assert hints["urgency"] == ("y", 2)
    await screen.press(1, "Done")
    await until(lambda: rig.query("agent_trigger_runs", filter={"triggerId": pill, "doneAt": {"$exists": True}}))

    walk = await remind(rig, "walk")
    await screen.shown(2)
    await screen.press(2, "Snooze 10 min")
    await until(lambda: rig.query("agent_triggers", filter={"id": walk, "nextRunAt": rig.clock.wall + 600}))
    await rig.advance(600)
    assert (await screen.shown(3))[1:] == ["walk", "walk"]


async def test_it_shows_on_each_device_with_a_screen_and_goes_when_it_is_done_elsewhere(screen, house):
    server, laptop = await house.add("server"), await house.add("laptop")
    await server.act(spaces.change_settings, {"desktopNotices": False})
    await remind(server, "gift", to=["chat"])
    pill = await remind(server, "pill", nag="5s")
    await house.advance(6)
    assert await screen.shown(2) == ["pill", "pill"] and screen.closed == [(1,)]
    await server.act(finishing.done, finishing.Done(id=pill))
    await until(lambda: screen.closed == [(1,), (2,)])
    assert len(await laptop.said()) == 3


@pytest.mark.limit("desktop_notices_max")
async def test_a_burst_leaves_a_few_on_the_screen(screen, rig):
    await rig.upsert({f"r{n}": rig.reminder(str(n), 0) for n in range(50)})
    await rig.settle()
    await remind(rig, "last")
    await until(lambda: screen.calls and screen.calls[-1][3] == "last")
    with_buttons = [call for call in screen.calls if call[5]]
    await until(lambda: len(with_buttons) - len(screen.closed) == limits.desktop_notices_max)


async def test_a_bus_with_no_screen_costs_no_reminder_and_breaks_nothing(session, rig):  # noqa: F811
    await remind(rig, "unseen")
    await rig.settle()
    made = Screen()
    made.service = await session.serve(SERVICE, made.answer)
    await remind(rig, "seen")
    await until(lambda: [call for call in made.calls if call[3] == "seen"])
    assert rig.device.health.supervisor.failures == {}


async def test_a_reminder_can_escalate_to_the_desktop(screen, rig):
    await remind(rig, "pill", to=["chat"], nag="10m", escalate="desktop", escalateAfter=1)
    await rig.settle()
    await rig.advance(600)
    assert await screen.shown(1) == ["pill"] and "still open" in screen.calls[0][4]
