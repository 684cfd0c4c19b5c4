"""The log. It is not encrypted, so it never holds what a user wrote, nor an id that opens anything."""

import logging
import traceback

log = logging.getLogger("tickwell")


def log_bug(doing: str, error: BaseException) -> None:
    """Logs an error's type and traceback. Its message may quote a user's text, so that is left out."""
    log.error("%s while %s:\n%s", type(error).__name__, doing, "".join(traceback.format_tb(error.__traceback__)))
