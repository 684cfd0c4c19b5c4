"""Calendars: their reminders as events, and their shifts and meetings for the rota."""

from tickwell.features.calendar import operations
from tickwell.features.calendar.source import Calendars
from tickwell.features.feature import Feature

CALENDAR = Feature(operations=operations.OPERATIONS, sources=[Calendars])
