"""The pure Python behind the prelude."""

import json
import math
import re
from collections.abc import Callable

from tickwell import limits

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_NOT_FINITE = re.compile(r"\b(?:nan|inf)\b(?!=)")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_GROUPED_FRACTION = re.compile(r"\.\d*[,_]")


def refuse_nan(shown: str) -> None:
    """Given a value's repr, since NaN and infinity reach Python as None."""
    if ("nan" in shown or "inf" in shown) and _NOT_FINITE.search(_STRING.sub("", shown)):
        raise ValueError("NaN and infinity are not JSON numbers")


def decode(text: str) -> tuple[bool, object]:
    try:
        value = json.loads(text, parse_constant=_finite, parse_float=_finite)
        if _depth(value) > limits.json_decode_depth_max:
            raise RecursionError
        if _SURROGATE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # A lone one cannot cross into the interpreter.
        return True, value
    except RecursionError:
        return False, f"json.decode: the text is nested more than {limits.json_decode_depth_max} deep"
    except (ValueError, TypeError) as error:
        return False, f"json.decode: {error}"


def _depth(value: object) -> int:
    depth, level = 0, [value]
    while nested := [each for each in level if type(each) is list or type(each) is dict]:
        depth += 1
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return depth


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a JSON number")
    return number


def power(base: float, exponent: float) -> float:
    result: float | complex = base**exponent
    if isinstance(result, complex):
        raise ValueError("pow() of a negative number needs a whole exponent")
    return result


def formatted(value: object, spec: str) -> str:
    """Python's `format`, without what only some of its versions take."""
    if isinstance(spec, str) and _GROUPED_FRACTION.search(spec):
        raise ValueError('format() groups only the digits before the point; write a spec such as ",.2f"')
    return format(value, spec)


PURE: dict[str, Callable[..., object]] = {
    "refuse_nan": refuse_nan,
    "decode": decode,
    "pow": power,
    "round": round,
    "format": formatted,
}
