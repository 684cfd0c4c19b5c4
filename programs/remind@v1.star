"""Post a reminder to a chat. args: space, chatId and text.

The runtime adds `aside` to a late one, and `again` too to a nag.
"""

__any_tool__ = False

store = use("any@v1")

def main(args):
    for name in ("space", "chatId"):
        if not args.get(name):
            fail("a reminder needs args.%s, to know where to post" % name)
    message = {
        "text": "⏰ Reminder: %s" % (args.get("text") or "(reminder with no text)",),
        "agent": {"name": "bao", "done": True},
    }
    if args.get("aside"):
        message["text"] += " (%s)" % args["aside"]
    for name in ("again", "to"):  # With `to`, a snooze that outlives the trigger still knows whom it is for.
        if args.get(name) != None:
            message["agent"][name] = args[name]
    return store.chat_send(args["space"], args["chatId"], message)
