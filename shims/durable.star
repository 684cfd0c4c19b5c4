# Drives one attempt at a piece of durable work. The host puts a line before this that binds `program`.
# Effects are allowed only between work.begin and work.commit. What main returns is settled in one transaction.

def main(args):
    for name in ("parse_intent", "acquire", "commit"):
        if not hasattr(program, name):
            fail("a durable program defines parse_intent, acquire and commit, and this one lacks " + name)
    intent = program.parse_intent(args["intent"])
    begun = effect("work.begin")
    seen = {"cancelled": begun["cancelled"]}

    def cancelled():
        seen["cancelled"] = seen["cancelled"] or effect("work.cancelled")
        return seen["cancelled"]

    outcome = None
    if not begun["cancelled"]:
        outcome = program.acquire(intent, struct(mode = begun["mode"], key = begun["key"], cancelled = cancelled))
    effect("work.commit")

    settlement = {"facts": [], "staged": [], "cancelled": None, "result": None}
    tx = struct(  # Both functions copy their data, since the program may go on to change what it gave.
        append = lambda kind, data = None: settlement["facts"].append({"kind": kind, "data": json.decode(json.encode(data))}),
        enqueue = lambda program, intent: settlement["staged"].append({"program": program, "intent": json.decode(json.encode(intent))}),
    )

    # An acquire that never saw the request to cancel has done its work, and that is committed.
    if not seen["cancelled"]:
        settlement["result"] = program.commit(outcome, tx)
        return settlement
    first = begun["mode"] == "first"
    settlement["cancelled"] = "before acquire" if begun["cancelled"] and first else "during acquire"
    if hasattr(program, "commit_cancelled"):
        program.commit_cancelled(settlement["cancelled"], tx)
    return settlement
