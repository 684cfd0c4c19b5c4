# an f-string's fields are read as the interpreter reads them
x = 1700000123.5
for text in (f"{x!s}", f"{\x78}", f"\173x\x7d", fr"{x}", f'{x\
}'):
    expect.eq(text, "1700000123.5")
expect.eq([f"{{{x}}}", f"\\{x}", fr"\x7b{x}"], ["{1700000123.5}", "\\1700000123.5", "\\x7b1700000123.5"])
---
# only an f-string is read as one
x = 1700000123.5  # f"{
expect.eq(["f'{x}'", 'f', f"#{x}'", "" if"{x}"else f"{x}"], ["f'{x}'", "f", "#1700000123.5'", ""])
expect.eq([f"""é
é{x}""", 1 << 31], ["é\né1700000123.5", 2147483648])
---
# an f-string does not hold its own quote
f"{args["n"]}"  ### unexpected identifier 'n'|Unmatched
---
# an f-string does not hold another
f"{f'{args}'}"  ### Unmatched '{'
---
# there is no type statement
type Count = int  ### unexpected identifier 'Count'
---
# there are no template strings
t"{args}"  ### unexpected string literal
---
# a name is ASCII
é = 1  ### invalid input
---
# a tool's docstring is read
"""Doubles.

    Args: n.
"""
__any_tool__ = True

def main(args):
    return 2 * args["n"]  ### => 4
---
# long integers are rounded
expect.eq(round(pow(10, 4290) + 1, -2750), pow(10, 4290))
---
# a fraction's digits are not grouped
expect.eq(format(1234.5, ".>10,.2f"), "..1,234.50")
format(1234.56789, ".5_f")  ### only the digits before the point
---
# midnight is 00:00, and only seconds have a fraction
dates = use("dates@v1")
for time in ("24:00", "24:00:00Z", "10.5", "10:30.5", "10:00:00.Z", "10:00:00:5", "10:00+00:00:00.5"):
    expect.eq(dates.try_parse("2027-03-03T" + time)["ok"], False)
---
# an early year is not padded
use("dates@v1").format(-40000000000, "%Y %G %F", "UTC")  ### => "702 702 702-06-15"
