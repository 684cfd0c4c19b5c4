# a float is rounded where the template is not a literal, under %r, and in a struct
x, percent, braces = 1700000123.5, "%s", "{}"
expect.eq([percent % x, braces.format(x), "%r" % x, f"{x!r}"], ["1.7e+09"] * 4)
expect.eq(str(struct(x = x)), "struct(x=1.7e+09)")
---
# fail rounds a float
fail(1700000123.5)  ### : 1\.7e\+09\n
---
# type gives a string
expect.eq([type("a"), type("a") == str, type(1) == int], ["string", False, False])
---
# a bool is not a number
expect.eq(True == 1, False)
sum([True])  ### not supported
---
# NaN equals itself
expect.eq(float("nan") == float("nan"), True)
---
# a container shows its strings in double quotes, escaped
expect.eq(str(["é"]), r'["\xe9"]')
---
# integer keys leave as strings
{1: 2}  ### => {"1": 2}
---
# a list cannot change in a loop over it
items = [1]
for item in items:
    items.append(item)  ### mutates an iterable
---
# range is 32 bits wide
range(now_ms())  ### Error unpacking value
---
# max has no default
max([], default = 0)  ### `default` extra named parameter
