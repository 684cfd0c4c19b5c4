# a float keeps its digits in text
x = 1700000123.5
for text in (str(x), repr(x), format(x), f"{x}", "%s" % x, "{}".format(x), "{a}".format(a = x), json.encode(x)):
    expect.eq(text, "1700000123.5")
expect.eq(str(1.23456789e-9), "1.23456789e-09")
---
# a float keeps its digits inside a container
x = 1700000123.5
expect.eq(str([x, (x,), (x, "e+"), {x: x}]), '[X, (X,), (X, "e+"), {X: X}]'.replace("X", "1700000123.5"))
expect.eq("%s" % [x], "[1700000123.5]")
---
# correcting a template changes nothing else
x, s = 1700000123.5, "a"
expect.eq("%d%% %s %r %s" % (x, x, s, None), '1700000123% 1700000123.5 "a" None')
expect.eq(f"{{x}} {s} {s!r}".upper(), '{X} A "A"')
expect.eq([f"{x}" for x in range(2)], ["0", "1"])
expect.eq("{} {}".format(*[1, 2]), "1 2")
---
# corrections nest, and find their place after wide characters
x = 1700000123.5
expect.eq("é😀 %s" % "{} {}".format(f"é{x}", 1 << 31), "é😀 é1700000123.5 2147483648")
---
# a shift does not overflow
expect.eq([1 << 0, 1 << 31, 3 << 30, -3 << 31, 1 << 64], [1, 2147483648, 3221225472, -6442450944, pow(2, 64)])
expect.eq([1 << 1 << 30, 1 + 1 << 29 + 1, (1) << (31), 1 << 31 | 1], [2147483648] * 3 + [2147483649])
expect.eq((1  # not this <<
    << 31), 2147483648)
---
# a negative shift is still refused
1 << -1  ### Negative left shift
---
# shifting in place is refused
x = 1
x <<= 31  ### write `x = x << n`
---
# filter with None drops everything that is false
filter(None, [0, 1, "", None, [], "a"])  ### => [1, "a"]
---
# NaN is not a result
[1, float("nan")]  ### NaN and infinity are not JSON numbers
---
# infinity is not an effect's input
effect("echo", {"x": -float("inf")})  ### NaN and infinity are not JSON numbers
---
# NaN is not encoded
json.encode(struct(x = float("nan")))  ### NaN and infinity are not JSON numbers
---
# the words nan and inf are only words
[None, "nan", {'" inf': None}, struct(nan = None)]  ### => [null, "nan", {"\" inf": null}, {"nan": null}]
---
# json.decode keeps order and large integers
expect.eq(json.decode('{"b": 1, "a": 2}').keys(), ["b", "a"])
expect.eq(json.decode("123456789012345678901234567890"), 123456789012345678901234567890)
expect.eq(json.decode(r'["\ud83d\ude00", 1.0]'), ["😀", 1.0])
---
# json.decode gives its default for anything that it cannot read
for text in ("{", "NaN", "-Infinity", "1e999", r'"\ud800"', "[" * 100000, 5):
    expect.eq(json.decode(text, "default"), "default")
---
# json.decode fails without a default
json.decode("[NaN]")  ### json.decode: NaN is not a JSON number
---
# a guest's private names do not disturb the corrections
_encode, _shown, _percent_args, _args = 1, 2, 3, [4]

def main(args):
    return [args, _args, f"{_shown}", "%s" % _encode]  ### => [{"n": 2}, [4], "2", "1"]
