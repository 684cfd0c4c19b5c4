from datetime import datetime

import pytest

from tests.support.clock import instant
from tickwell.times import durations, zones
from tickwell_spaces.errors import BadInput


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0s", 0), ("90S", 90), ("1h30m", 5400), ("half an hour", 1800), ("1.5d", 129_600), ("a week and 1 day", 691_200)],
)
def test_a_length_of_time_is_counted_in_seconds(text, seconds):
    assert durations.seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "7", "-5m", "30m 1h", "1 month", "am", "5m later"])
def test_what_has_no_fixed_length_is_refused(text):
    with pytest.raises(BadInput, match="not a length of time"):
        durations.seconds(text)


@pytest.mark.parametrize(
    ("name", "hours"), [(" america/new york ", -5), ("Z", 0), ("utc", 0), ("+05:30", 5.5), ("UTC-3", -3)]
)
def test_a_zone_is_a_name_in_any_case_or_an_offset(name, hours):
    assert datetime(2027, 1, 1, tzinfo=zones.zone(name)).utcoffset().total_seconds() == hours * 3600


@pytest.mark.parametrize("name", ["", "Europe", "Europe/../UTC", "+15", "+05:60"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(BadInput, match="not a time zone"):
        zones.zone(name)


@pytest.mark.parametrize("value", ["Asia/Tokyo", ":Asia/Tokyo", "asia/tokyo\r", "/usr/share/zoneinfo/Asia/Tokyo"])
def test_the_tz_variable_names_the_local_zone(monkeypatch, value):
    monkeypatch.setenv("TZ", value)
    assert zones.local_name() == "Asia/Tokyo"


@pytest.mark.parametrize("value", ["Europe/Berln", "Berlin", "UTC+2", "CET-1CEST,M3.5.0,M10.5.0/3", "/no/such/file"])
def test_a_tz_variable_that_names_no_zone_is_not_passed_over(monkeypatch, value):
    monkeypatch.setenv("TZ", value)
    with pytest.raises(BadInput, match="environment variable TZ") as refusal:
        zones.local_name()
    assert value in refusal.value.message


def test_a_time_is_read_back_with_its_zone_and_distance():
    at, zone = instant("2027-03-04T14:00:00"), zones.zone("America/New_York")
    assert zones.spoken(at, zone, at - 67_800) == "Thu 4 Mar 2027 09:00 EST (in 18 h 50 min)"
    assert zones.spoken(at + 5, zone) == "Thu 4 Mar 2027 09:00:05 EST"


@pytest.mark.parametrize(
    ("seconds", "text"), [(0.2, "now"), (-300, "5 min ago"), (86_460, "in 1 d"), (183_661, "in 2 d 3 h")]
)
def test_a_distance_shows_its_two_largest_units(seconds, text):
    assert zones.distance(seconds) == text
