# the parts of an instant in a zone
d = use("dates@v1")
expect.eq(d.parts(1804100400, "america/new york"), {
    "year": 2027, "month": 3, "day": 3, "hour": 14, "minute": 0, "second": 0,
    "weekday": 2, "yearday": 62, "week": 9, "offset": -18000, "zone": "EST",
})
expect.eq(d.instant(2027, 3, 3, 14, tz = "America/New_York"), 1804100400)
---
# ISO, out and in
d = use("dates@v1")
expect.eq(d.iso(1804100400), "2027-03-03T19:00:00Z")
expect.eq(d.iso(1804100400.25, "+05:30"), "2027-03-04T00:30:00.250+05:30")
expect.eq(d.iso(1804100400, "Europe/London"), "2027-03-03T19:00:00+00:00")
expect.eq(d.parse("2027-03-03T14:00:00-05:00", "Asia/Tokyo"), 1804100400)
expect.eq(d.parse("2027-03-03 20:00", "Europe/Berlin"), 1804100400)
expect.eq(d.parse({"$date": "2027-03-03T19:00:00.250Z"}), 1804100400.25)
expect.eq(d.try_parse("soon")["ok"], False)
expect.eq(d.try_parse(None)["error"], "dates: text must be a string, not None")
---
# a gap and a repeat are named, and either side can be chosen
d, ny = use("dates@v1"), "America/New_York"
expect.eq([d.resolve(2027, m, day, h, 30, tz = ny)["kind"] for m, day, h in [(3, 14, 2), (11, 7, 1), (6, 1, 2)]], ["gap", "repeat", "unique"])
expect.eq(d.iso(d.instant(2027, 3, 14, 2, 30, tz = ny), ny), "2027-03-14T03:30:00-04:00")
expect.eq(d.iso(d.instant(2027, 3, 14, 2, 30, tz = ny, gap = "earlier"), ny), "2027-03-14T01:30:00-05:00")
expect.eq(d.iso(d.instant(2027, 11, 7, 1, 30, tz = ny), ny), "2027-11-07T01:30:00-04:00")
expect.eq(d.iso(d.instant(2027, 11, 7, 1, 30, tz = ny, repeat = "later"), ny), "2027-11-07T01:30:00-05:00")
---
# a gap can be refused
use("dates@v1").instant(2027, 3, 14, 2, 30, tz = "America/New_York", gap = "fail")  ### 2027-03-14 02:30 is skipped in America/New_York
---
# a calendar day is not always 24 hours
d, ny = use("dates@v1"), "America/New_York"
before = d.instant(2027, 3, 13, 9, tz = ny)
expect.eq(d.add_days(before, 1, ny) - before, 23 * 3600)
expect.eq(d.iso(d.add_days(before, -13, ny), ny), "2027-02-28T09:00:00-05:00")
expect.eq(d.days_between(before, before + 15 * 3600, ny), 1)
expect.eq(d.days_between(before, before + 14 * 3600, ny), 0)
---
# a day whose midnight is skipped starts at one
d, havana = use("dates@v1"), "America/Havana"
d.iso(d.start_of_day(d.instant(2024, 3, 10, 12, tz = havana), havana), havana)  ### => "2024-03-10T01:00:00-04:00"
---
# formatting
use("dates@v1").format(1804100400, "%a %-d %B %Y, %-I:%M %p %Z (%z) ⏰ 100%%", "Europe/Berlin")  ### => "Wed 3 March 2027, 8:00 PM CET (+0100) ⏰ 100%"
---
# a directive that depends on the system
use("dates@v1").format(0, "%s")  ### %s is not a directive
---
# milliseconds
use("dates@v1").parts(now_ms())  ### looks like milliseconds
---
# an unknown zone
use("dates@v1").parts(0, "Mars/Olympus")  ### 'Mars/Olympus' is not a time zone
---
# a day that does not exist
use("dates@v1").instant(2027, 2, 30)  ### dates: day .*range
---
# text for an instant
use("dates@v1").iso("2027-03-03")  ### at must be unix seconds, not a string
