"""What shipped libraries compute in the worker. Each answer depends only on its arguments, so none is journaled."""

from collections.abc import Callable

from tickwell.sandbox import dates, digests, patterns

_FUNCTIONS: dict[str, Callable[..., object]] = {
    "base64.decode": digests.decode,
    "base64.encode": digests.encode,
    "dates.add_days": dates.add_days,
    "dates.days_between": dates.days_between,
    "dates.format": dates.format,
    "dates.instant": dates.instant,
    "dates.iso": dates.iso,
    "dates.parse": dates.parse,
    "dates.parts": dates.parts,
    "dates.resolve": dates.resolve,
    "dates.start_of_day": dates.start_of_day,
    "hash.digest": digests.digest,
    "hash.hmac": digests.hmac,
    "re.check": patterns.check,
    "re.escape": patterns.escape,
    "re.every": patterns.every,
    "re.findall": patterns.findall,
    "re.first": patterns.first,
    "re.split": patterns.split,
    "re.sub": patterns.sub,
}
_KINDS: dict[object, str] = {
    str: "a string",
    int: "an int",
    float: "a float",
    int | float: "unix seconds",
    bool: "a bool",
    list: "a list",
    dict: "a dict",
    type(None): "None",
}


def prepare() -> None:
    """Do whatever needs a file, before the worker is confined."""
    dates.read_zones()
    digests.warm()


def call(name: str, arguments: list[object]) -> tuple[bool, object]:
    """(True, the value) or (False, why not). A function's annotations say what a guest may pass it."""
    function, library = _FUNCTIONS[name], name.partition(".")[0]
    for (parameter, kind), given in zip(function.__annotations__.items(), arguments, strict=False):
        if not isinstance(given, kind) or isinstance(given, bool) != (kind is bool):
            return False, f"{library}: {parameter} must be {_KINDS[kind]}, not {_KINDS.get(type(given), 'this')}"
    try:
        return True, function(*arguments)
    except (ValueError, OverflowError) as error:
        return False, f"{library}: {error}"
