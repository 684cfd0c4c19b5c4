"""What the chat agent understands without a model: setting, listing, finishing, snoozing, moving, skipping and cancelling.

Whoever knows the phone's topic can write there. So a message from it may only set, list, snooze and finish reminders,
and only those that go to the phone.

A reply is {text, context}. The context is posted with it, and is the next message's: `last` is the reminder that was
last spoken of, `new` are those that were only just set, and `question` is what the person has been asked.
"""

__any_tool__ = False

re = use("re@v1")
store = use("any@v1")
turn = use("turn@v1")
finding = use("finding@v1")

HELP = """I understand:
  remind me to call mum tomorrow
  what's on today?
  done, I took it, done NAME
  snooze, snooze for 1 hour, snooze NAME until 5pm
  move NAME to 5pm, make it an hour later
  skip NAME tomorrow, pause NAME until monday, resume NAME
  cancel NAME, cancel it"""
PHONE_HELP = "\n".join(HELP.splitlines()[:5])

_POLITE = r"^\W*(?:(?:hey|hi|ok|okay|oh|no|um+|uh+|erm|wait|sorry|actually|bao|please|pls|(?:can|could|would|will) you)\b[\s,:!]*)*"
_COURTESY = r"(?:[\s,.!?]+(?:please|pls|thanks|thank you|thx|cheers|instead|for me|any ?more))*[\s,.!?]*$"
_NEVER_MIND = r"never ?mind|nvm|forget (?:it|that|about it)|scratch that|undo(?: that)?|neither|none|no"
_THANKS = r"(?:ok(?:ay)?|great|good|perfect|cool)?\W*(?:thanks|thank you|thx|cheers)?\W*"
_LISTING = "|".join([
    r"list|ls|agenda|(?:my |all )*(?:reminders?|triggers|schedules?)|scheduled|next|upcoming|coming up",
    r"(?:list|show|tell me|read|check)\b.*\b(?:reminders?|triggers|schedules?|agenda|coming|upcoming)\b.*",
    r"(?:remind me |tell me |show me )?what(?:['’]?s| is| are| else is| do| have| i)?\b.*\b(?:reminders?|triggers|schedule[ds]?|agenda|coming|upcoming|next|planned|due|left|on|have|got)\b.*",
    r"(?:do i have|have i got|have i set|is there|are there|did i set|any|anything)\b.*",
    r"when(?:['’]?s| is) (?:my|the) next\b.*",
])
_COMMANDS = [
    ("cancel", r"(?:cancel|delete|remove|drop|clear|get rid of|stop reminding me(?: (?:to|about|of))?|do(?:n['’]?t| not) remind me (?:about|of))\b"),
    ("snooze", r"(?:snooze|remind me again)\b"),
    ("skip", r"skip\b"),
    ("pause", r"(?:pause|suspend)\b"),
    ("resume", r"(?:resume|unpause)\b"),
    ("move", r"(?:move|reschedule|change|make|push|postpone|delay|bring|put off)\b"),
]
_DONE = "|".join([
    r"(?:(?:yes|yep|all|already|just|it['’]?s|that['’]?s|it is|that is|i['’]?m|i am),? )*(?:done|finished|completed|taken|sorted)(?: (?:it|that|now))?",
    r"(?:(?:yes|yep),? )?(?:i(?:['’]?ve| have)? )?(?:just |already )?(?:did|done|took|taken|finished|completed) (?:it|that|them|this)(?: already| now)?",
    r"(?:yes,? )?i (?:did|have)|mark (?:it|that|this)(?: as)? (?:done|complete)",
])
_DONE_BY_NAME = r"(?:done|finished|complete)(?: with|:)? (.+)|mark (.+?)(?: as)? (?:done|complete)"
_DONE_IN_PASSING = r"i(?:['’]?ve| have)? (?:just |already )?(?:did|done|took|taken|finished) (.+)|(.+?)(?: is| are)? (?:done|taken)"
_FIRED_SEARCHED = 10
_DELAYING = r"push|postpone|delay|put off"
_LENGTH = r"(?:[\d.]+|an?|half an|a couple of|a few|[a-z]+ty|one|two|three|four|five|six|ten|fifteen) ?(?:[mhd]|(?:min|minute|hr|hour|day|week|month)s?)(?: and a half)?"
_GIVING_UP = r"^(?:stop|turn off|switch off|i (?:do(?:n['’]?t| not)|no longer) (?:need|want)) (.*\breminder\b)"
_SUGGESTING = r"^(?:(?:how|what) about|(?:let['’]?s )?(?:say|do|make it)|maybe|remind me|i mean|i meant) "
_ASKING_WHEN = r"(?:when|what time)(?:['’]?s| is) (.*\breminder\b.*)"
_PLACES = ["first", "second", "third", "fourth", "fifth", "sixth"]

def answer(message, tz):
    """The text of the reply, or None if the message is none of these requests."""
    said = reply(message, tz)
    return said and said["text"]

def reply(message, tz):
    """The reply, or None if the message is none of these requests."""
    line, context = _line(message), _context(message, tz)
    finished = _finish(line, message, context, tz)
    if finished:
        return finished
    tried = try_effect("time.find", {"text": message["text"], "tz": tz})
    if not tried["ok"]:
        return _said(_told(tried))
    found = tried["value"]
    if re.fullmatch(_NEVER_MIND, line or message["text"].strip(" .!"), re.I) or (line.lower() == "cancel" and "question" in context):
        return _never_mind(message, context, tz)
    answered = "question" in context and _answered(context["question"], line, message, tz)
    if answered:
        return answered
    if re.fullmatch(_LISTING, line, re.I) and not line.lower().startswith("remind me what to "):
        return _list(line, message, context, tz)
    if re.fullmatch(_ASKING_WHEN, line, re.I):
        return _tell_when(re.sub(_ASKING_WHEN, r"\1", line, flags = re.I), message, context, tz)
    line = "move it " + line if _amends(line, context, tz) else re.sub(_GIVING_UP, r"cancel \1", line, flags = re.I)
    for command, verbs in _COMMANDS:
        verb = re.match(verbs, line, re.I)
        done = verb and _command(command, line[:verb.end()], line[verb.end():].strip(), found["asks"], message, context, tz)
        if done:
            return done
    if found["asks"]:
        return _remind_each(found["reminders"], [], message, tz)
    if re.fullmatch(_THANKS, message["text"].strip(), re.I):
        return _said("You're welcome.", context.get("last"))
    return None

def finish(message, tz):
    """The reply to "done" or "I took it", which needs no model. None for any other message."""
    line = _line(message)
    return _finish(line, message, _context(message, tz), tz) if re.fullmatch(_DONE, line, re.I) and message["from"] == "person" else None

def reminders(message, tz):
    """Each reminder that the message asks for and gives a time, as {ok, value: {when, text}}."""
    found = try_effect("time.find", {"text": message["text"], "tz": tz})
    asked = found["value"]["reminders"] if found["ok"] and found["value"]["asks"] else []
    return [{"ok": True, "value": {"when": each["when"], "text": each["text"]}} for each in asked if each["when"]]

def remind(split, tz):
    return _told(try_effect("tool.remind", split["value"] | {"tz": tz}) if split["ok"] else split)

def _line(message):
    return re.sub(_COURTESY, "", " ".join(re.sub(_POLITE, "", message["text"][:1000], flags = re.I).split()), flags = re.I)

def _finish(line, message, context, tz):
    """Marks a reminder as done. One that is only mentioned in passing must be open. None if the message says no such thing."""
    if re.fullmatch(_DONE, line, re.I):
        is_quoted = message["replyTo"] and context.get("fired")
        unnamed = {"seenOn": message["target"]} if message["from"] == "phone" else {}
        said = _perform("done", {"id": context["fired"]} if is_quoted else unnamed, message, tz)
        is_snoozed = not said["context"] and not is_quoted and context.get("fired")
        return _perform("done", {"id": context["fired"]}, message, tz) if is_snoozed else said
    by_name = re.fullmatch(_DONE_BY_NAME, line, re.I)
    named = by_name or re.fullmatch(_DONE_IN_PASSING, line, re.I)
    if not named or re.search(r"\bremind", line.lower().replace("reminder", "")):
        return None
    found = finding.find("done", named.group(1) or named.group(2), context.get("last"), False, tz, lambda each: "reminder" in each and _may_see(message, each))["triggers"]
    found = [each for each in found if "open" in each] or (found if by_name else [])
    targets = [{"id": each["id"], "early": True} for each in found]
    if len(targets) > 1:
        return _ask("Which one?", "done", {}, "id", [finding.label(each) for each in found], targets, message)
    return _perform("done", targets[0], message, tz) if targets else None

def _may_see(message, trigger):
    if message["from"] != "phone":
        return True
    to, nag = trigger.get("to"), trigger.get("nag")
    is_named = (type(to) == "list" and message["target"] in to) or (type(nag) == "dict" and nag.get("escalateTo") == message["target"])
    return "reminder" in trigger and (to == None or is_named)

def _last_seen(message, fired, tz):
    """The last of these reminders' messages that its writer may know of, as a list of one or none."""
    if message["from"] != "phone":
        return fired[-1:]
    for each in reversed(fired[-_FIRED_SEARCHED:]):
        if finding.find("show", "it", each["triggerId"], False, tz, lambda trigger: _may_see(message, trigger))["triggers"]:
            return [each]
    return []

def _context(message, tz):
    """The context of the agent's last reply other than the help, and the reminders that have fired: `fired` and perhaps `last`."""
    said = effect("tool.read_chat", {"limit": 100, "tz": tz})["messages"]
    ours = [each for each in said if each["from"] == "agent bao"]
    replies = [each["id"] for each in ours if not each["text"].startswith(HELP.splitlines()[0])]
    space = store.own_space()
    posted = replies and store.query(space, store.general_chat(space), "chat_messages", filter = {"id": replies[-1]}, includeOrigin = True)
    context = posted[0]["agent"].get("context", {}) if posted and posted[0]["$origin"]["kind"] == "run" else {}
    if replies and replies[-1] != ours[-1]["id"]:
        context = context | {"new": []}  # "Never mind" is then about the message that was not understood.
    ids = [each["id"] for each in said]
    fired = [each for each in said if each["from"] == "reminder" and "triggerId" in each]
    quoted = [each for each in fired if each["id"] == message["replyTo"]]
    seen = _last_seen(message, quoted or fired, tz)
    if not seen:
        return context
    latest = seen[0]
    if quoted or not context.get("last") or ids.index(latest["id"]) > ids.index(replies[-1]):
        context = context | {"last": latest["triggerId"], "new": []}
    return context | {"fired": latest["triggerId"]}

def _said(text, last = None, **more):
    return {"text": text, "context": ({"last": last} if last else {}) | more}

def _never_mind(message, context, tz):
    if "question" in context:
        return _said("All right. I changed nothing.", context.get("last"))
    if context.get("new"):
        return _said("\n".join([_perform("cancel", {"id": each}, message, tz)["text"] for each in context["new"]]))
    return _said("All right. There is nothing new to take back.", context.get("last"))

def _amends(line, context, tz):
    """Whether a message is only a time, and meant for the last reminder: "no, saturday", "an hour later"."""
    is_meant = len(context.get("new", [])) == 1 or (context.get("last") and re.search(r". (?:later|earlier)$", line, re.I))
    return is_meant and effect("time.find", {"text": line, "tz": tz})["isTime"]

def _tell_when(which, message, context, tz):
    named = finding.find("show", which, context.get("last"), False, tz, lambda each: _may_see(message, each))
    lines = ["• " + finding.label(trigger) for trigger in named["triggers"]]
    return _said("\n".join(lines) or named["why"], named["triggers"][0]["id"] if len(lines) == 1 else context.get("last"))

def _ask(cause, tool, given, field, labels, choices, message, pending = []):
    """Asks for one field of a tool's input. `pending` are the reminders to set after it."""
    question = {"tool": tool, "given": given, "field": field, "labels": labels, "choices": choices, "pending": pending}
    lines = ["%d. %s" % (place + 1, label) for place, label in enumerate(labels)]
    return _said("\n".join([cause] + lines + (["Reply with a number."] if labels else [])), question = question | {"of": message["from"]})

def _answered(question, line, message, tz):
    """Does what waited for this answer. None if the message is no answer."""
    if question["of"] != message["from"] or not line:
        return None
    line = re.sub(_SUGGESTING, "", line, flags = re.I)
    words = [re.sub(r"(\d)(?:st|nd|rd|th)$", r"\1", word) for word in finding.words(line) if word not in ("the", "one", "on", "at", "number")]
    numbered = [place for place in range(len(question["labels"])) if words in ([str(place + 1)], _PLACES[place:place + 1])]
    worded = [place for place, label in enumerate(question["labels"]) if all([word in finding.words(label) for word in words])]
    places = numbered or worded
    if words and len(places) == 1:
        value = question["choices"][places[0]]
    elif question["field"] == "when" and effect("time.find", {"text": line, "tz": tz})["isTime"]:
        value = line
    else:
        return None
    given = question["given"] | (value if type(value) == "dict" else {question["field"]: value})
    if question["tool"] == "remind":
        return _remind_each([given | {"assumed": []}] + question["pending"], [], message, tz)
    return _perform(question["tool"], given, message, tz)

def _remind_each(asked, lines, message, tz):
    """Sets each reminder. At the first whose time is in doubt it asks, and the rest wait for the answer."""
    last, new = None, []
    for place, each in enumerate(asked):
        given, about = {"when": each["when"], "text": each["text"]}, "“%s”" % turn.cut(each["text"], 80)
        tried = each["when"] and try_effect("tool.remind", given | {"tz": tz})
        doubt = _doubt(tried, given, "remind", tz) if tried else {"cause": "When shall I remind you?", "choices": []}
        if doubt:
            cause = "%s: %s" % (about, doubt["cause"])
            said = _ask(cause, "remind", given, "when", doubt["choices"], doubt["choices"], message, asked[place + 1:])
            return said | {"text": "\n".join(lines + [said["text"]])}
        status = tried["value"]["status"] if tried["ok"] else None
        last = tried["value"]["id"] if status in ("done", "unchanged") else None
        new = new + ([last] if status == "done" else [])
        lines = lines + [" ".join([_told(tried)] + each["assumed"]) if tried["ok"] or len(asked) == 1 else "%s: %s" % (about, _told(tried))]
    return _said("\n".join(lines), last, new = new)

def _doubt(tried, given, tool, tz):
    """The cause and choices, if a tool refused a time that has several likely readings."""
    when = given.get("when") or given.get("until")
    if tried["ok"] or not when or not tried["error"].startswith("time.unclear"):
        return None
    return effect("time.question", {"when": when, "text": given.get("text", ""), "ofDays": tool == "skip", "tz": tz})

def _list(line, message, context, tz):
    asked = effect("time.find", {"text": re.sub(r"\b(?:next|coming up|upcoming)$", "", line, flags = re.I), "tz": tz})
    when = asked["reminders"][0]["when"]
    tried = try_effect("tool.list", {"tz": tz} | ({"when": when} if when else {}))
    if not tried["ok"]:
        return _said(_told(tried), context.get("last"))
    listed = [each for each in tried["value"]["triggers"] if _may_see(message, each)]
    more = tried["value"]["total"] - len(tried["value"]["triggers"])
    lines = ["• " + finding.label(trigger) for trigger in listed] + (["… and %d more. See: tickwell list" % more] if more else [])
    nothing = "Nothing is due %s." % when if when else "Nothing is scheduled."
    return _said("\n".join(lines) or nothing, listed[0]["id"] if len(listed) == 1 else None if listed else context.get("last"))

def _command(command, verb, rest, may_be_a_reminder, message, context, tz):
    """None if it names nothing and may be a reminder's text instead, as in "cancel the milk tomorrow"."""
    last = context.get("fired") if command == "snooze" and not rest.lower().startswith("it") else None
    named = finding.find(command, rest, last or context.get("last"), message["replyTo"] != None, tz, lambda each: _may_see(message, each))
    if not named["triggers"] and not (named["saysIt"] and command == "move") and (may_be_a_reminder or (command == "move" and not named["when"])):
        return None
    if not named["triggers"]:
        return _said(named["why"], context.get("last"))
    tool = command if command in ("cancel", "snooze", "skip") else "change"
    given = {"pause": {"paused": True}, "resume": {"paused": False}}.get(command, {})
    when = named["when"]
    when = when + " later" if when and re.fullmatch(_DELAYING, verb, re.I) and re.fullmatch(_LENGTH, when, re.I) else when
    given = given | ({"until" if command == "pause" else "when": when} if when else {})
    # A reminder is only ever a reminder. A change to anything else is confirmed.
    targets = [{"id": each["id"], "confirm": "reminder" not in each} for each in named["triggers"]]
    if len(targets) > 1:
        return _ask("Which one?", tool, given, "id", [finding.label(each) for each in named["triggers"]], targets, message)
    return _perform(tool, given | targets[0], message, tz)

def _perform(tool, given, message, tz):
    if message["from"] == "phone" and tool not in ("snooze", "done"):
        return _said("From the phone I can only set, list, snooze and finish reminders.")
    if message["from"] == "script":
        return _said("Only a person's message can %s a reminder, and this one came from a script." % ("finish" if tool == "done" else tool))
    if tool == "change" and not given.get("when") and "paused" not in given:
        return _ask("To when?", tool, given, "when", [], [], message)
    tried = try_effect("tool." + tool, given | {"tz": tz})
    doubt = _doubt(tried, given, tool, tz)
    if doubt:
        return _ask(doubt["cause"], tool, given, "until" if "until" in given else "when", doubt["choices"], doubt["choices"], message)
    if tool == "done":
        return _said(_told(tried), tried["value"]["id"] if tried["ok"] else None)
    return _said(_told(tried), None if tool == "cancel" else given["id"])

def _told(tried):
    if not tried["ok"] and tried["error"].startswith("capability_denied"):
        return "I may not do that from the chat. %s Use the tickwell command." % turn.cause(tried["error"])
    return turn.receipts([tried["value"]])[0] if tried["ok"] else turn.cause(tried["error"])
