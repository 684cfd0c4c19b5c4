# a syntax error names its line
x = 1
y = = 2  ### unexpected symbol '='
---
# an unknown name is found before anything runs
fail("ran")

def unused():
    return missing  ### `missing` not found
---
# corrections move no line, and the line is quoted as written
x = (1 <<
     31)

def f(a: dict[
    str, int
]):
    pass

"%s" % f"{x}" + 1  ### \n    "%s" % f"\{x\}" \+ 1$
---
# a fault in a one-line function is on that line
def first(items):
    """Such a function is one that the interpreter likes to inline."""
    return items[0]  ### not found

def main(args):
    return first(args)
---
# a fault in the prelude is on the line that called it
def main(args):
    total = sum([1, "a"])  ### ^(?!.*prelude).*not supported
    return total
---
# a message that looks like a place does not move the fault
fail("a\n  --> guest.star:1:1\nb")  ### : a\n  --> guest.star:1:1\nb
---
# a message that looks like the interpreter's is left alone
fail("MemoryError: `serde::serialize` not supported")  ### : MemoryError: `serde::serialize` not supported\n
---
# a deep stack is shortened
def down(n):
    return down(n + 1)  ### Stack, outermost first:(\n[^\n]+){6}\n    … \d+ more(\n[^\n]+){6}$

down(0)
