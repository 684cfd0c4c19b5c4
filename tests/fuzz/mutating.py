"""Inputs that are nearly right. They get further into a parser than random ones do."""

from hypothesis import strategies as st

ODD_TEXTS = [
    *("", " ", "\t", "\n", "\r\n", "\0", "\xa0", "\ufeff", "\u200b", "\u2028", "\u0301", "😀", "İ", "ß", "ﬁ"),
    *("²", "½", "٣", "\uff15", "0", "00", "-1", "1e999", "nan", "99", "9" * 20, "0.0000001"),
    *"-+.,:/*@#$'\"\\([{",
]
ODD_NUMBERS = [0, 1, -1, 0.5, 5e-324, 1e12, 1e308, -1e308, 2**31, 2**63 - 1, -(2**63)]
ODD_VALUES = [None, True, False, [], {}, [[]], [None], {"": {}}, "a", "x" * 300, *ODD_NUMBERS, *ODD_TEXTS]


@st.composite
def retyped(draw, samples, edits=3):
    """One of these texts, with a few words or characters dropped, changed or brought in from another."""
    text = draw(st.sampled_from(samples))
    for _ in range(draw(st.integers(1, edits))):
        gap = draw(st.sampled_from([" ", " ", ""]))
        parts = text.split(" ") if gap else list(text)
        new = draw(st.sampled_from(draw(st.sampled_from(samples)).split(" ")) | st.sampled_from(ODD_TEXTS))
        at = draw(st.integers(0, len(parts)))
        parts[at : at + draw(st.integers(0, 1))] = [new] * draw(st.sampled_from([1, 1, 0, 2]))
        text = gap.join(parts)
    return text


@st.composite
def respaced(draw, text):
    """The same words, as someone else might type or paste them."""
    gap, edge = st.sampled_from([" ", "  ", "\t", "\xa0", " \u202f"]), st.sampled_from(["", " ", "\n", "\r\n"])
    case = draw(st.sampled_from([str, str.upper, str.title, str.lower]))
    first, *rest = map(case, text.split(" "))
    start = draw(edge | st.just("\ufeff"))
    return start + first + "".join(draw(gap) + word for word in rest) + draw(edge)


@st.composite
def altered(draw, value, odd=ODD_VALUES, edits=2):
    """This tree of lists and dicts, with a few of its parts dropped, renamed, or replaced by odd or other parts."""
    for _ in range(draw(st.integers(1, edits))):
        places = list(_places(value))
        if not places:
            break
        path, old = draw(st.sampled_from(places))
        choices = [st.sampled_from(odd), st.sampled_from(places).map(lambda place: place[1])]
        choices += [retyped([old], edits=1)] * isinstance(old, str)
        choices += [st.sampled_from(ODD_NUMBERS)] * (type(old) in (int, float))
        new, key = draw(st.lists(st.one_of(choices), min_size=1, max_size=1) | st.just([])), path[-1]
        if isinstance(key, str) and not draw(st.integers(0, 5).map(lambda n: n < 5)):
            key, new = draw(st.sampled_from([*ODD_TEXTS, *(p[-1] for p, _ in places if isinstance(p[-1], str))])), [old]
        value = _with(value, path, key, new)
    return value


def _places(value, path=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if _is_list(value) else ():
        yield (*path, key), item
        yield from _places(item, (*path, key))


def _with(value, path, key, new):
    """`new` is a list of one value, or of none."""
    first, *rest = path
    if rest:
        key, new = first, [_with(value[first], rest, key, new)]
    if _is_list(value):
        return [*value[:first], *new, *value[first + 1 :]]
    return {name: item for name, item in value.items() if name != first} | dict(zip([key], new, strict=False))


def _is_list(value):
    return isinstance(value, list | tuple)
