"""The pure Python behind the prelude."""

import json
import math
import re
from collections.abc import Callable

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_NOT_FINITE = re.compile(r"\b(?:nan|inf)\b(?!=)")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def refuse_nan(shown: str) -> None:
    """Given a value's repr, since NaN and infinity reach Python as None."""
    if ("nan" in shown or "inf" in shown) and _NOT_FINITE.search(_STRING.sub("", shown)):
        raise ValueError("NaN and infinity are not JSON numbers")


def decode(text: str) -> tuple[bool, object]:
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
        if _SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # A lone one cannot cross into the interpreter.
        return True, value
    except (ValueError, TypeError, RecursionError) as error:
        return False, f"json.decode: {error}"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


def power(base: float, exponent: float) -> float:
    result: float | complex = base**exponent
    if isinstance(result, complex):
        raise ValueError("pow() of a negative number needs a whole exponent")
    return result


PURE: dict[str, Callable[..., object]] = {
    "refuse_nan": refuse_nan,
    "decode": decode,
    "pow": power,
    "round": round,
    "format": format,
}
