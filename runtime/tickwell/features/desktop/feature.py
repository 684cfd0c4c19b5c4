"""The desktop: reminders on its screen, other applications' notifications as events, and its lock for the rota."""

from tickwell.features.desktop import reminders
from tickwell.features.desktop.lock import Lock
from tickwell.features.desktop.notifications import Notifications
from tickwell.features.feature import Feature

DESKTOP = Feature(sources=[Notifications, Lock], tasks={"showing reminders on the desktop": reminders.serve})
