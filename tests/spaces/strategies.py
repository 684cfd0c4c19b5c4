"""Generated values. Most come from small pools, so that filters and records often meet."""

from hypothesis import strategies as st

ODD_NAMES = ['"', "'", "\\", 'a"b', "a\\", "a b", "a[0]", "#", "*", "?", ":p0", "é", "e\u0301", "😀", "\n", "\x7f", "٣"]

any_number = st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False)
any_scalar = st.none() | st.booleans() | any_number | st.text(max_size=6)
number = st.sampled_from([0, 1, 1.0, 2, -1, 0.1, 2**53 + 1, float(2**53), -(2**63)])
text = st.sampled_from(["", "a", "ab", "B", "1", "true", "[1]", "{}", "é", "😀", "\uffff", "a\0b", '"'])
scalar = st.one_of(number, text, st.sampled_from([None, True, False]))
name = st.sampled_from(["a", "b", "0"])


def nested(leaves, names):
    def around(inner):
        return st.one_of(leaves, st.lists(inner, max_size=3), st.dictionaries(names, inner, max_size=3))

    return around(around(leaves))


any_value = nested(any_scalar, st.text(max_size=3))
value = nested(scalar, name)
fields = st.dictionaries(name, value | st.lists(st.dictionaries(name, value), max_size=2), min_size=1)
path = st.lists(name, min_size=1, max_size=3).map(".".join)
