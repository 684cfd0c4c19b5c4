"""The desktop: other applications' notifications as events, and the screen lock for the rota."""

from tickwell.features.desktop.lock import Lock
from tickwell.features.desktop.notifications import Notifications
from tickwell.features.feature import Feature

DESKTOP = Feature(sources=[Notifications, Lock])
