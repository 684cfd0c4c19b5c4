"""The log. It is not encrypted, so it never holds what a user wrote, nor an id that opens anything."""

import logging
import traceback

log = logging.getLogger("tickwell")


def log_bug(doing: str, error: BaseException) -> None:
    """Where it happened and its type. An exception's message may quote a user's text, so it is left out."""
    log.error("%s while %s:\n%s", type(error).__name__, doing, "".join(traceback.format_tb(error.__traceback__)))
