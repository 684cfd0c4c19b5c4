"""Mailboxes: new mail as events, and claiming, searching and drafting as effects."""

from tickwell.features.feature import Feature
from tickwell.features.mail import effects, operations
from tickwell.features.mail.source import Mailboxes

MAIL = Feature(effects=effects.effects, operations=operations.OPERATIONS, sources=[Mailboxes])
