"""Perform one effect for a caller that is no run, so that it can wait for a person. args: effect and input."""

__any_tool__ = False

def main(args):
    return try_effect(args["effect"], args["input"])
