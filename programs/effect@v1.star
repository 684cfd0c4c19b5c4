"""Perform one effect for a caller that is no run, so that it can wait for a person. args: effect and input."""

__any_tool__ = False

def main(args):
    for _ in range(3):  # If the terms changed while it waited, the person is asked about the new ones.
        tried = try_effect(args["effect"], args["input"])
        if tried["ok"] or not tried["error"].startswith("approval.outdated"):
            break
    return tried
