"""What the chat agent understands without a model: remind, list, snooze and cancel."""

__any_tool__ = False

re = use("re@v1")
turn = use("turn@v1")

HELP = """I understand:
  remind me in 20 minutes to stand up
  list
  snooze, snooze for 1 hour, snooze NAME until 5pm
  cancel NAME"""

_POLITE = r"^\W*(?:(?:hey|hi|ok|bao|please|pls|(?:can|could|would|will) you)\b[\s,:!]*)*"
_LIST = r"(?:list|ls|show|what(?:'s|’s| is| are))?\s*(?:me\s+)?(?:all\s+)?(?:my\s+|the\s+)?(?:reminders?|triggers|schedules?|scheduled|next|coming up)|list|ls"
_REMIND = r"\b(?:remind\s*me|don['’]?t let me forget|(?:set|add|create)\s+(?:a\s+)?reminder(?:\s+for)?)\b"
_AND_REMIND = r"(?:\n|[.;,]\s|\sand\s)\s*(?:(?:and|also|then)\s+)*remind\s+me\b"
_REMINDERS_MAX = 10
_THE_LAST = ("", "it", "that", "this", "last")

def answer(message, tz):
    """The reply, or None if the message is none of these requests."""
    text = re.sub(_POLITE, "", message["text"], flags = re.I)
    line = " ".join(text.split()).rstrip(".!?").removesuffix(" please").rstrip(",")
    verb, _, rest = line.partition(" ")
    asked = reminders(message, tz)
    if asked:
        return "\n".join([remind(split, tz) for split in asked])
    if re.fullmatch(_LIST, line, re.I):
        return _list(tz)
    if verb.lower() == "snooze":
        return _snooze(rest, message, tz)
    if verb.lower() in ("cancel", "delete"):
        found = _find(rest, message, tz, spent_too = False)
        return found if type(found) == "string" else _change("cancel", message, {"id": found["id"], "tz": tz})
    return None

def reminders(message, tz):
    """Each reminder that the message asks for, as {ok, value: {when, text}, error}."""
    text = re.sub(_POLITE, "", message["text"], flags = re.I)
    parts = re.split(_REMIND, text, 1, re.I)
    if len(parts) == 1 or (parts[0].strip() and not _is_time(parts[0], tz)):
        return []
    requests = re.split(_AND_REMIND, parts[0].rstrip(", ") + parts[1], _REMINDERS_MAX, re.I)
    if len(requests) > _REMINDERS_MAX:
        return [{"ok": False, "error": "Ask for at most %d reminders in one message." % _REMINDERS_MAX}]
    return [try_effect("time.split", {"text": "remind me " + request, "tz": tz}) for request in requests]

def remind(split, tz):
    return _told(try_effect("tool.remind", split["value"] | {"tz": tz}) if split["ok"] else split)

def _is_time(words, tz):
    split = try_effect("time.split", {"text": "remind me %s: x" % words[:500].rstrip(", "), "tz": tz})
    return split["ok"] and split["value"]["text"] == "x"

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
    which, when = _which_and_when(rest, message, tz)
    found = _find(which, message, tz, spent_too = True)
    return found if type(found) == "string" else _change("snooze", message, {"id": found["id"], "when": when, "tz": tz})

def _which_and_when(rest, message, tz):
    """Words that read as a time are one, even if a reminder has them in its name."""

    def names_one(words):
        return type(_find(words, message, tz, spent_too = True)) != "string"

    parts = re.fullmatch(r"(?:(.*?) )?(?:for|by|until|till) (.+)", rest, re.I)
    which, when = parts.groups("") if parts else ("", rest)
    if _is_time(when, tz) or (parts and not which):
        return which, when
    if not rest or names_one(rest):
        return rest, "10 minutes"
    first, _, others = rest.partition(" ")
    return (first, others) if not parts and others and names_one(first) else (which, when)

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
        found = effect("tool.list", {"search": words[:200], "all": everything, "limit": 100, "tz": tz})["triggers"]
        found = [trigger for trigger in found if _is_named(trigger, words)]
        found = [trigger for trigger in found if words.lower() in (trigger["id"].lower(), str(trigger.get("name")).lower())] or found
        if len(found) == 1:
            return found[0]
        if found:
            return "\n".join(["Which one? Say it again with its id."] + [_line(trigger) for trigger in found])
    return "I found nothing called “%s”. Say “list” to see what is scheduled." % turn.cut(words, 80)

def _is_named(trigger, words):
    """By whole words: "tea" does not name "team meeting"."""
    named = _words(str(trigger.get("name", "")))
    return words.lower() == trigger["id"].lower() or all([word in named or word + "s" in named for word in _words(words)])

def _words(text):
    return [word.strip(".,:;!?()\"'“”") for word in text.lower().split()]

def _change(tool, message, given):
    if message["from"] != "person":
        return "Only a person's message can %s a reminder, and this one came from a script." % tool
    return _told(try_effect("tool." + tool, given))

def _told(tried):
    if not tried["ok"] and tried["error"].startswith("capability_denied"):
        return "I may not do that from the chat. %s Use the tickwell command." % turn.cause(tried["error"])
    return turn.receipts([tried["value"]])[0] if tried["ok"] else turn.cause(tried["error"])
