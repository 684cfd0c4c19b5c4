"""Keeps a person's text from being read as markup or as a mention.

Apprise escapes for a plugin whose format is HTML or Markdown. It leaves mentions alone, and a service that it takes for
plain text may read Markdown all the same. A mention is broken by a zero-width space, which looks like nothing.
"""

import re
from collections.abc import Callable

_BREAK = "\N{ZERO WIDTH SPACE}"
_LINK = r"(?P<link>https?://[^\s<>]+)"
"""Matched first and kept as it is, since a backslash or a space in a link would change where it leads."""

_MENTION = re.compile(rf"{_LINK}|(?<![^\W_])@(?=[\w&!*])|<(?=[!@#]|users/)")
_EVERYONE = re.compile(r"@(?=everyone|here|(?:all|channel|room)\b(?![.-]\w))", re.IGNORECASE)
_MARKDOWN = re.compile(
    rf"{_LINK}|(?P<lead>^[ \t]*\d+(?=[.)]\s)|^[ \t]*(?=[#>+=-]))(?P<mark>.)|[\\*_~|`\[\]<]|&(?=#?\w+;)", re.MULTILINE
)

_HAVE_MENTIONS = (
    *("Discord", "Fluxer", "GoogleChat", "Guilded", "Mastodon", "Matrix", "Mattermost", "Misskey"),
    *("NextcloudTalk", "Revolt", "RocketChat", "Slack", "Telegram", "Twitter", "Zulip"),
)
_READ_MARKDOWN_IN_TEXT = ("Discord", "Fluxer", "Guilded", "Mattermost", "Revolt", "Zulip")
_READ_MARKDOWN_IN_TITLE = ("Discord", "Fluxer", "Guilded", "Mattermost", "Workflows")


def text(name: str, words: str, is_plain: bool) -> str:
    """Escapes a text for the plugin of this name. `is_plain` says that Apprise will escape nothing itself."""
    return _escape(name, words, is_plain and name in _READ_MARKDOWN_IN_TEXT)


def title(name: str, words: str, is_plain: bool) -> str:
    return _escape(name, words, is_plain and name in _READ_MARKDOWN_IN_TITLE)


def _escape(name: str, words: str, is_markdown: bool) -> str:
    if name in _HAVE_MENTIONS:
        words = _EVERYONE.sub(f"@{_BREAK}", _outside_links(_MENTION, lambda found: found[0] + _BREAK, words))
    if not is_markdown:
        return words
    words = _outside_links(_MARKDOWN, lambda found: f"{found['lead'] or ''}\\{found['mark'] or found[0]}", words)
    # Mattermost rewrites Slack's <link|label> before it reads a backslash.
    return words.replace("\\<", "&lt;") if name == "Mattermost" else words


def _outside_links(pattern: re.Pattern[str], change: Callable[[re.Match[str]], str], words: str) -> str:
    return pattern.sub(lambda found: found["link"] or change(found), words)
