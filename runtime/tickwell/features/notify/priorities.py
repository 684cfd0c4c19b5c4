"""Maps a notice's priority to each service's own.

Services are named as Apprise's plugins are, without `Notify`. One that is not here has no priority, or only one that is
not for reminders, such as an emergency call on amateur radio.
"""

from typing import Any, NamedTuple, get_args

from tickwell.records.triggers.reminder import Priority


class Scale(NamedTuple):
    option: str
    """The plugin's argument, and the attribute that holds it."""
    values: tuple[object, object, object, object, object]
    """From min to urgent."""
    alarm: object = None
    """A level above these, which repeats or sounds on a muted phone. Only a URL sets it, and urgent then keeps it."""


_SIGNED = Scale("priority", ("-2", "-1", "0", "1", "2"))
_SIGNED_WITH_ALARM = Scale("priority", ("-2", "-1", "0", "1", "1"), 2)
_P1_IS_CRITICAL = Scale("priority", ("5", "4", "3", "2", "1"))  # Apprise's names run the other way: its "low" is P1.
_TWO_LEVELS = Scale("priority", ("normal", "normal", "normal", "high", "high"))
_SILENT = Scale("silent", (True, True, False, False, False))
_IOS = Scale("level", ("passive", "passive", "active", "timeSensitive", "timeSensitive"), "critical")
_DESKTOP = Scale("urgency", ("low", "low", "normal", "normal", "high"))  # The highest stays until it is dismissed.

SCALES = {
    "Anypush": Scale("priority", ("low", "low", "normal", "high", "high")),
    "Bark": _IOS,
    "DBus": _DESKTOP,
    "Exotel": _TWO_LEVELS,
    "FCM": Scale("priority", ("min", "low", "normal", "high", "max")),
    "FireHydrant": Scale("priority", ("low", "low", "medium", "high", "high")),
    "GLib": _DESKTOP,
    "Gnome": _DESKTOP,
    "Gorush": _TWO_LEVELS,
    "Gotify": Scale("priority", ("0", "3", "5", "8", "10")),
    "Growl": _SIGNED,
    "ILert": Scale("priority", ("low", "low", "low", "high", "high")),
    "Jira": _P1_IS_CRITICAL,
    "Join": _SIGNED,
    "Lametric": Scale("priority", ("info", "info", "info", "warning", "critical")),
    "Lauther": _SIGNED_WITH_ALARM,
    "Max": _SILENT,
    "NextcloudTalk": _SILENT,
    "NotifyApp": Scale("urgent", (False, False, False, False, True)),
    "Ntfy": Scale("priority", ("min", "low", "default", "high", "max")),
    "Opsgenie": _P1_IS_CRITICAL,
    "OpsiMate": Scale("severity", ("info", "info", "info", "warning", "critical")),
    "Opush": _IOS,
    "PagerDuty": Scale("severity", ("info", "info", "info", "error", "critical")),
    "PagerTree": Scale("urgency", ("silent", "low", "medium", "high", "critical")),
    "Pinglet": Scale("priority", ("silent", "silent", "normal", "normal", "urgent")),
    "Prowl": _SIGNED,
    "Pushover": _SIGNED_WITH_ALARM,
    "PushSafer": _SIGNED_WITH_ALARM,
    "PushWard": Scale("level", ("passive", "passive", "active", "time-sensitive", "time-sensitive"), "critical"),
    "SimplePush": Scale("priority", ("1", "2", "3", "4", "4"), 5),
    "SMSEagle": Scale("priority", ("0", "0", "0", "1", "1")),
    "Squadcast": Scale("priority", ("P5", "P4", "P3", "P2", "P1")),
    "Telegram": _SILENT,
    "Trigv": Scale("urgency", ("standard", "standard", "standard", "time_sensitive", "time_sensitive")),
    "Vikunja": Scale("priority", ("low", "low", "medium", "high", "urgent")),
    "YouLMK": Scale("priority", ("low", "low", "normal", "high", "high"), "critical"),
}
_MAIL = ("Email", "Mailgun", "SMTP2Go", "SparkPost")
_IMPORTANCE = ("low", "low", "normal", "high", "high")
_DISCORD_SUPPRESS_NOTIFICATIONS = 1 << 12


def arguments(name: str, service: Any, priority: Priority) -> dict[str, object]:
    """Returns the arguments that give a plugin this priority. `service` is the plugin as its URL alone makes it."""
    rank = get_args(Priority).index(priority)
    if name in _MAIL:
        ours = {"X-Priority": str(5 - rank), "Importance": _IMPORTANCE[rank]}
        others = {header: value for header, value in service.headers.items() if header.title() not in ours}
        return {"headers": others | ours}
    if name == "Discord":
        flags = (service.flags or 0) & ~_DISCORD_SUPPRESS_NOTIFICATIONS
        return {"flags": (flags | _DISCORD_SUPPRESS_NOTIFICATIONS if _SILENT.values[rank] else flags) or None}
    if not (scale := SCALES.get(name)):
        return {}
    if priority == "urgent" and scale.alarm and getattr(service, scale.option) == scale.alarm:
        return {}
    return {scale.option: scale.values[rank]}
