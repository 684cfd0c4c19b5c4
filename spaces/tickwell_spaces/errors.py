"""Refusals: failures that a person can act on. Each has a stable code, a cause and, where one exists, a next step."""


class Refusal(Exception):
    def __init__(self, code: str, message: str, details: dict[str, object] | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details


class BadInput(Refusal):
    """The request can never succeed as written."""


class TooLarge(BadInput):
    """The request is past a stated limit of size."""


class NotFound(Refusal):
    """The request names something that does not exist."""


class Denied(Refusal):
    """The caller lacks the authority."""


class Unavailable(Refusal):
    """Nothing was changed, and the same request may succeed later."""


class DiskFull(Unavailable):
    """The disk refused a write."""


def excerpt(value: object, length: int = 60) -> str:
    """A value as a message may quote it: escaped, on one line, and short."""
    return shortened(repr(value), length)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
