"""What the chat agent understands without a model: remind, list, snooze and cancel."""

__any_tool__ = False

re = use("re@v1")
turn = use("turn@v1")

HELP = """I understand:
  remind me in 20 minutes to stand up
  list
  snooze, snooze for 1 hour, snooze NAME until 5pm
  cancel NAME"""

_POLITE = r"^\W*(?:(?:hey|hi|ok|bao|please|can you|could you|would you)\b[\s,:!]*)*"
_LIST = r"(?:list|ls|show|what(?:'s|’s| is| are))?\s*(?:me\s+)?(?:all\s+)?(?:my\s+|the\s+)?(?:reminders?|triggers|schedules?|scheduled|next|coming up)|list|ls"
_THE_LAST = ("", "it", "that", "this", "last")

def answer(message, tz):
    """The reply, or None if the message is none of these requests."""
    text = re.sub(_POLITE, "", message["text"], flags = re.I)
    line = " ".join(text.split()).rstrip(".!?").removesuffix(" please").rstrip(",")
    verb, _, rest = line.partition(" ")
    if line.lower().startswith("remind me"):
        return _remind(text, tz)
    if re.fullmatch(_LIST, line, re.I):
        return _list(tz)
    if verb.lower() == "snooze":
        return _snooze(rest, message, tz)
    if verb.lower() in ("cancel", "delete"):
        found = _find(rest, message, tz, spent_too = False)
        return found if type(found) == "string" else _change("cancel", message, {"id": found["id"], "tz": tz})
    return None

def _remind(text, tz):
    split = try_effect("time.split", {"text": text, "tz": tz})
    return _told(try_effect("tool.remind", split["value"] | {"tz": tz}) if split["ok"] else split)

def _list(tz):
    listed = effect("tool.list", {"tz": tz})
    more = listed["total"] - len(listed["triggers"])
    lines = [_line(trigger) for trigger in listed["triggers"]] + (["… and %d more. See: tickwell list" % more] if more else [])
    return "\n".join(lines) or "Nothing is scheduled."

def _line(trigger):
    when = trigger.get("next") or {"on": "when it is started or its event comes", "off": "paused"}.get(trigger["state"], "fired")
    name = turn.cut(" ".join(str(trigger.get("name") or trigger.get("program") or "").split()), 80)
    return ("• %s: %s [%s] %s" % (name, when, trigger["id"], turn.cut(str(trigger.get("warning", "")), 200))).strip()

def _snooze(rest, message, tz):
    parts = re.fullmatch(r"(?:(.*?) )?(?:for|by|until|till) (.+)", rest, re.I)
    which, when = parts.groups("") if parts else ("", rest)
    if not parts and (not rest or type(_find(rest, message, tz, spent_too = True)) != "string"):
        which, when = rest, "10 minutes"
    elif not parts and " " in rest and type(_find(rest.partition(" ")[0], message, tz, spent_too = True)) != "string":
        which, _, when = rest.partition(" ")
    found = _find(which, message, tz, spent_too = True)
    return found if type(found) == "string" else _change("snooze", message, {"id": found["id"], "when": when, "tz": tz})

def _find(words, message, tz, spent_too):
    """The one trigger that the words name, or else what to say."""
    words = re.sub(r"^(?:the|my) |\breminders?\b(?: (?:to|about|for)\b)?", "", words, flags = re.I).strip(" \"'“”[]")
    if words.lower() in _THE_LAST:
        fired = [said for said in effect("tool.read_chat", {"limit": 100, "tz": tz})["messages"] if said["from"] == "reminder" and "triggerId" in said]
        fired = [said for said in fired if said["id"] == message["replyTo"]] or fired
        if fired and (spent_too or fired[-1]["id"] == message["replyTo"]):
            return {"id": fired[-1]["triggerId"]}
        return "Which one? Give a word from its name, or its id. Say “list” to see them."
    for everything in [False, True] if spent_too else [False]:
        found = effect("tool.list", {"search": words[:200], "all": everything, "tz": tz})["triggers"]
        found = [trigger for trigger in found if words.lower() in (trigger["id"].lower(), str(trigger.get("name")).lower())] or found
        if len(found) == 1:
            return found[0]
        if found:
            return "\n".join(["Which one? Say it again with its id."] + [_line(trigger) for trigger in found])
    return "I found nothing called “%s”. Say “list” to see what is scheduled." % turn.cut(words, 80)

def _change(tool, message, given):
    if message["from"] != "person":
        return "Only a person's message can %s a reminder, and this one came from a script." % tool
    return _told(try_effect("tool." + tool, given))

def _told(tried):
    if not tried["ok"] and tried["error"].startswith("capability_denied"):
        return "I may not do that from the chat. %s Use the tickwell command." % turn.cause(tried["error"])
    return turn.receipts([tried["value"]])[0] if tried["ok"] else turn.cause(tried["error"])
