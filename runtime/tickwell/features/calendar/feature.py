"""Calendars: their reminders as events, their shifts and meetings for the rota, and our reminders as one."""

from tickwell.features.calendar import feed, operations
from tickwell.features.calendar.source import Calendars
from tickwell.features.feature import Feature

CALENDAR = Feature(operations=[*operations.OPERATIONS, *feed.OPERATIONS], sources=[Calendars])
