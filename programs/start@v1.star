"""Start a manual trigger. args: id and values."""

__any_tool__ = False

def main(args):
    return effect("tool.start", {"id": args["id"], "values": args.get("values")})
