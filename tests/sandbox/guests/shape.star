# main is called with args
def main(args):
    return args["n"] + 1  ### => 3
---
# main runs after the top level, and may change it
seen = [1]

def main(args):
    seen.append(args["n"])
    return seen  ### => [1, 2]

"not the value"
---
# a loose script's value is its last expression
x = args["n"]
(x,
 x * 2)  ### => [2, 4]
---
# a script that ends in a statement has no value
x = 1  ### => null
---
# a script may loop and branch at its top level
total = 0
for i in range(4):
    if i % 2:
        total += i
total  ### => 4
---
# a program that outlasts its quick slice runs to its end
def main(args):
    total = 0
    for i in range(100000):
        total += i
    return total  ### => 4999950000
---
# annotations are ignored
names: list[str] = ["a"]

def pick(key: str, *rest: Any, among: dict[
    str,  # é
    Unknown
] = {}) -> Optional[str]:
    return key

def main(args: dict) -> str | None:
    chosen: str = pick(1)
    return [chosen, names]  ### => [1, ["a"]]
---
# a built-in name may be taken
def sum(json):
    return json

sum(1)  ### => 1
---
# the value must be JSON
range(3)  ### a range is not a JSON value
---
# main may not be called by hand
def main(args):
    pass

if True:
    main({})  ### would run it twice
