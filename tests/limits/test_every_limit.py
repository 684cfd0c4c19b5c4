"""A new limit cannot go without a test."""

import re
from pathlib import Path

from tests.limits import expiry_probes, refusal_probes, truncation_probes
from tickwell import limits

TESTS = Path(__file__).parents[1]

BY_BEHAVIOUR = {
    "query_result_bytes_max": "spaces/test_query.py",
    "claim_seconds": "scheduler/test_operations.py",
    "mail_catch_up_days": "mail/test_dovecot.py",
    "mail_claim_seconds": "mail/test_dovecot.py",
    "mail_poll_seconds": "mail/test_dovecot.py",
    "bus_retry_seconds": "sources/test_desktop.py",
    "calendar_refresh_seconds": "sources/test_calendar.py",
}
"""Tests that go past the limit without naming it."""

UNTRIED = {
    *("bus_seconds", "command_seconds_default", "feedback_path_max", "http_seconds_default"),
    *("lock_check_seconds", "mail_bytes_max", "mail_calls_max", "mail_idle_seconds", "mail_marks_max"),
    *("mail_retry_seconds_max", "relay_kept_seconds"),
}
"""Mostly timeouts, pauses and sizes of pools. This list may only shrink."""


def test_each_limit_has_a_probe_or_a_test_that_names_it():
    named = {
        word
        for path in TESTS.rglob("test_*.py")
        if path != Path(__file__)
        for word in re.findall(r"\w+", path.read_text("utf-8"))
    }
    tried = {*refusal_probes.PROBES, *truncation_probes.PROBES, *expiry_probes.PROBES, *BY_BEHAVIOUR, *named}
    every = {name for name in vars(limits) if name.islower() and name[0] != "_"}
    assert every - tried - UNTRIED == set()
    assert UNTRIED | BY_BEHAVIOUR.keys() <= every and all((TESTS / path).exists() for path in BY_BEHAVIOUR.values())
