"""A recurring trigger's schedule in words."""

from functools import lru_cache

from tickwell.times import wording
from tickwell.times.schedules import Schedule
from tickwell_spaces import values
from tickwell_spaces.values import Fields


def schedule_of(shown: Fields) -> Schedule | None:
    """Returns the schedule of a trigger as queries show it, if it is a valid recurring one."""
    spec, until, count = shown.get("spec"), shown.get("until"), shown.get("maxRuns")
    is_recurring = str(shown.get("kind")).strip().lower() == "cron" and shown.get("lastStatus") != "invalid_spec"
    if not is_recurring or not isinstance(spec, dict):
        return None
    given: Fields = {key: value for key, value in spec.items() if value is not None}
    return Schedule(given, until if isinstance(until, int | float) else None, count if isinstance(count, int) else None)


def in_words(shown: Fields, viewer_tz: str | None) -> str | None:
    """Returns words such as "every weekday at 7:30am". The zone is named unless it is the viewer's."""
    return _words(values.dump([*found]), viewer_tz) if (found := schedule_of(shown)) else None


@lru_cache(maxsize=4_096)
def _words(schedule: str, viewer_tz: str | None) -> str:
    return wording.of_schedule(Schedule(*values.load(schedule)), viewer_tz)  # type: ignore[misc]
