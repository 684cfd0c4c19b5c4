"""Making, changing and looking after triggers."""

from playwright.sync_api import expect

from tests.support.browser import NARROW, box, fault, press, visit
from tests.support.waiting import wait_for


def stored(device, **wanted):
    return wait_for(lambda: device.query("agent_triggers", filter=wanted))[0]


def test_a_repeating_trigger_from_its_making_to_its_deletion(page, device):
    visit(page, "/new")
    box(page, "Repeating").check()
    box(page, "Schedule").fill("every blue moon")
    box(page, "Text").fill("Wind the clock")
    press(page, "Create")
    expect(fault(page, "Schedule")).not_to_be_empty()
    expect(box(page, "Schedule")).to_be_focused()
    box(page, "Schedule").fill("tomorrow 9am")
    expect(page.locator(".readback")).to_contain_text("is one time")
    press(page, "Create")
    expect(fault(page, "Schedule")).to_contain_text("is one time")
    expect(page.locator(".readback")).to_be_hidden()
    box(page, "Schedule").fill("every sunday at 8pm")
    expect(box(page, "Next times").locator("li")).to_contain_text(["Sun"] * 3)
    press(page, "Create")
    made = stored(device, name="Wind the clock")
    assert made["spec"] == {"cron": "0 20 * * 0", "tz": "Europe/Berlin"} and made["catchUp"]

    press(page, "Pause Wind the clock")
    expect(page.locator(".lead")).to_contain_text("Paused")
    press(page, "Run now: Wind the clock")
    expect(page.get_by_role("region", name="Runs")).to_contain_text("Done")
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("heading", name="Triggers", exact=True)).to_be_visible()
    assert device.query("agent_triggers", filter={"id": made["id"]}) == []


def test_an_edit_changes_only_what_was_changed_and_keeps_every_digit(page, device):
    fields = {"kind": "cron", "spec": {"every_s": 5400.0}, "program": "triage@v1", "args": {"id": 2**62 + 1, "k": 2.0}}
    device.upsert({"exact": fields | {"retry": {"backoffS": 5}}})
    before = stored(device, id="exact")
    visit(page, "/triggers/exact/edit")
    device.upsert({"exact": {"name": "Named elsewhere"}})
    arguments = box(page, "Arguments, as JSON")
    arguments.fill(arguments.input_value().replace("}", ', "rate": 1.0}'))
    page.get_by_text("Owner, permissions and limits").click()
    box(page, "Grants").fill("everything")
    press(page, "Save")
    expect(fault(page, "Grants")).to_contain_text("is not a grant")
    box(page, "Grants").fill("")
    press(page, "Save")
    expect(page.locator(".toast")).to_contain_text(" CE")  # At once, since it fades.
    after = stored(device, id="exact", **{"args.rate": 1})
    assert after == before | {"name": "Named elsewhere", "args": {"id": 2**62 + 1, "k": 2, "rate": 1}}
    assert isinstance(after["args"]["rate"], float) and isinstance(after["args"]["k"], float)
    expect(page.locator("h1")).to_have_text("Named elsewhere")


def test_a_draft_outlasts_leaving_the_editor_until_it_is_saved_or_cancelled(page, device):
    device.upsert({"drafted": device.reminder("Old text", 4e9, name="Drafted")})
    for address in ("/triggers/drafted/edit", "/new"):
        visit(page, address)
        box(page, "Text").fill(f"Typed at {address}")
    device.upsert({"drafted": {"name": "Renamed meanwhile"}})
    visit(page, "/triggers/drafted/edit")
    expect(page.get_by_text("Not saved yet")).to_be_visible()
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("Renamed meanwhile")
    assert stored(device, id="drafted")["args"]["text"] == "Typed at /triggers/drafted/edit"

    visit(page, "/new")
    expect(box(page, "Text")).to_have_value("Typed at /new")
    page.get_by_role("link", name="Cancel").click()
    expect(page.locator("h1")).to_have_text("Triggers")
    visit(page, "/new")
    expect(box(page, "Text")).to_have_value("")


def test_a_rule_is_tried_before_it_is_saved_and_its_events_get_verdicts(page, device):
    visit(page, "/new")
    box(page, "On an event").check()
    box(page, "Event").fill("door")
    box(page, "Field").fill("subject")
    box(page, "Pattern").first.fill("(ajar")
    box(page, "Text").fill("Door: {{ subject }}")
    press(page, "Create")
    expect(fault(page, "Pattern").first).not_to_be_empty()
    box(page, "Pattern").first.fill("(?i)ajar")
    box(page, "Try it on this event").fill('{"subject": "shut"}')
    expect(page.locator(".readback")).to_contain_text("No match")
    box(page, "Try it on this event").fill('{"subject": "Ajar"}')
    expect(page.locator(".readback")).to_contain_text("It matches")
    press(page, "Create")
    expect(page.locator(".lead")).to_contain_text("Listening")

    visit(page, "/inbox")
    device.call("POST", f"{device.base}/events", {"source": "webhook", "event": "door", "payload": {"subject": "Ajar"}})
    expect(page.locator("summary", has_text="Ajar")).to_contain_text("Fired")
    expect(page.locator("summary", has_text="Ajar")).to_contain_text("Door: {{ subject }}: It fired")
    wait_for(lambda: "Door: Ajar" in device.said())


def test_a_named_reminder_shows_its_text_and_does_not_repeat_by_accident(page, device):
    device.upsert({"named": device.reminder("Bring the blue folder", 4e9, name="Notary")})
    visit(page, "/triggers/named")
    expect(page.locator("p.verbatim")).to_have_text("Bring the blue folder")
    visit(page, "/triggers/named/edit")
    expect(box(page, "Time")).to_have_value("2096-10-02 09:06:40")
    box(page, "Time").fill("every day at 9am")
    press(page, "Save")
    expect(fault(page, "Time")).to_contain_text("repeats")

    page.set_viewport_size(NARROW)
    gone = {"objectId": device.anchor, "dataset": "agent_triggers", "recordIds": ["named"]}
    device.call("POST", f"{device.base}/delete-records", gone)
    box(page, "Time").fill("tomorrow 9am")
    page.keyboard.press("Enter")
    expect(page.locator("form > .fault", has_text="was deleted")).to_be_in_viewport()


def test_a_manual_trigger_asks_for_its_values(page, device):
    visit(page, "/triggers/check")
    press(page, "Run now: Check a host")
    press(page, "Run")
    expect(fault(page, "host")).to_contain_text("no default")
    box(page, "host").fill("nas")
    press(page, "Run")
    assert device.call("GET", f"/v1/runs/{device.settled('check')['lastRunRef']}")["args"] == {"host": "nas"}


def test_a_failure_is_found_claimed_and_resolved(page, device):
    device.upsert({"broken": {"kind": "once", "spec": {"at": 1}, "program": "prices@v1", "name": "Broken"}})
    device.settled("broken", "error")
    visit(page, "/triggers")
    box(page, "Only problems").check()
    expect(page.get_by_role("link", name="Back up the photos")).to_have_count(0)
    expect(page.get_by_role("link", name="Broken")).to_be_visible()
    box(page, "Live").check()
    visit(page, "/triggers/broken")
    press(page, "Claim")
    expect(page.locator(".notice")).to_contain_text("Claimed by laptop")
    press(page, "Resolve")
    press(page.get_by_role("dialog"), "Resolve")
    expect(fault(page, "What was done")).to_contain_text("Say what was done")
    box(page, "What was done").fill("Asked the railway")
    press(page.get_by_role("dialog"), "Resolve")
    assert stored(device, id="broken", **{"handling.state": "dealt_with"})["handling"]["note"] == "Asked the railway"
