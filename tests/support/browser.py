"""The console in the machine's own Chromium."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.waiting import PATIENCE_S

CHROMIUM = shutil.which("chromium")
WIDE, NARROW = {"width": 1280, "height": 860}, {"width": 375, "height": 740}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, env=os.environ | {"LANGUAGE": "en_GB"})
        yield browser
        browser.close()


def new_page(browser, **options):
    """In a profile of its own."""
    terms = {"viewport": WIDE, "locale": "en-GB", "timezone_id": "Europe/Berlin", "reduced_motion": "reduce"}
    page = browser.new_context(**terms | options).new_page()
    page.set_default_timeout(1000 * PATIENCE_S)
    return page


def sign_in(page, device):
    page.goto(device.call("POST", "/v1/console/links")["url"])
    settle(page)
    return page


def visit(page, address):
    """Gives control back once the new page is drawn."""
    page.evaluate(
        """address => new Promise((done) => {
            addEventListener("hashchange", () => done(), { once: true });
            if (location.hash === address) dispatchEvent(new Event("hashchange"));
            else location.hash = address;
        })""",
        f"#{address}",
    )
    return settle(page)


def settle(page):
    """Gives the page's own clock at that moment, in milliseconds."""
    return page.evaluate(
        """() => new Promise(function check(done) {
            const isDrawn = document.querySelector("main h1, main .notice") && !document.querySelector("[aria-busy]");
            if (isDrawn) done(performance.now());
            else requestAnimationFrame(() => check(done));
        })"""
    )


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def box(within, label):
    return within.get_by_label(label, exact=True)


def fault(within, label):
    """What shows beside a field."""
    return box(within, label).locator("xpath=following-sibling::p[@role='alert']")
