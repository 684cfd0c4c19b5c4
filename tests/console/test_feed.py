"""The calendar feed, in settings."""

from playwright.sync_api import expect

from tests.support.browser import press, visit


def test_the_feeds_address_is_shown_and_turned_off(page, device):
    visit(page, "/settings/calendar")
    press(page, "Show the address")
    url = page.locator("dialog pre").inner_text()
    assert url == device.cli("feed")["url"] and device.http.get(url).text.startswith("BEGIN:VCALENDAR")
    press(page, "Close")
    press(page, "Turn off")
    press(page.get_by_role("dialog"), "Turn off")
    expect(page.locator(".toast")).to_contain_text("The feed is off.")
    assert device.http.get(url).status_code == 404
