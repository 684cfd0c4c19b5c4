"""Which headers a guest or a secret may set. Each check raises ValueError, for a model, and quotes no value."""

import re

_NAME = re.compile(r"[a-z0-9!#$%&'*+.^_`|~-]{1,100}", re.ASCII | re.IGNORECASE)
_VALUE = re.compile(r"[\t -~]*")
# Those that frame or route a request, and those that would make a GET change something with no approval.
_RESERVED = re.compile(
    r"host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect|accept-encoding|proxy-.*"
    r"|x-(http-)?method(-override)?"
)


def name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError("a header's name is letters, digits and dashes")
    if _RESERVED.fullmatch(text.lower().replace("_", "-")):
        raise ValueError(f"the header {text} is the device's to set; leave it out")
    return text.lower()


def value(text: str) -> str:
    if not _VALUE.fullmatch(text):
        raise ValueError("must be printable ASCII on one line; encode it first, as base64 for example")
    return text
