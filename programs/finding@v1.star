"""Finds the trigger that a chat message names: by its words, its id, its time, or as "it"."""

__any_tool__ = False

re = use("re@v1")
turn = use("turn@v1")

_THE_LAST = ("it", "that", "this", "last", "that one", "this one", "last one", "next", "next one")
_FILLER = r"^(?:the|my|a) |\breminders?\b(?: (?:to|about|for|at|on|called)\b)?"
_BEFORE_A_TIME = r"^(?:to|for|by|until|till) "
_CHOICES_MAX = 6
_WORDS_MAX = 30

def find(command, rest, last, is_reply, tz, is_eligible = lambda _: True):
    """What the words after a command name: {triggers, when, why, saysIt}.

    `why` says why there are no triggers, and `saysIt` that the name was a word such as "it".
    """
    for which, when in _readings(command, rest, tz):
        is_implied = not which and (command not in ("cancel", "resume") or is_reply)
        found = _the_last(last, tz) if is_implied or _bare(which).lower() in _THE_LAST else _named(command, which, tz, is_eligible)
        found = found | {"triggers": [each for each in found["triggers"] if is_eligible(each)]}
        says_it = which.lower() in _THE_LAST
        if found["triggers"] or (says_it and command == "move"):
            break
    return found | {"when": when, "saysIt": says_it}

def label(trigger):
    """One line for a trigger, as `list` gives it."""
    when = trigger.get("next") or {"on": "when it is started or its event comes", "off": "paused"}.get(trigger["state"], "fired")
    when += "".join([", %s%s" % (lead, trigger[key]) for key, lead in [("schedule", ""), ("pausedUntil", "until ")] if key in trigger])
    name = turn.cut(" ".join(str(trigger.get("name") or trigger.get("program") or "").split()), 80)
    return ("%s: %s [%s] %s" % (name, when, trigger["id"], turn.cut(str(trigger.get("warning", "")), 200))).strip()

def words(text):
    return [word.strip(".,:;!?()[]\"'“”") for word in text.lower().split()]

def _readings(command, rest, tz):
    """The ways to cut the words into a name and a time, the longest time first."""
    said = rest.split()[:_WORDS_MAX]
    if command in ("cancel", "resume", "show", "done"):
        return [(rest, None)]
    found = []
    for place in range(len(said)):
        when = " ".join(said[place:])
        when = re.sub(_BEFORE_A_TIME if command != "skip" else "^to ", "", when, flags = re.I)
        when = when + " later" if command == "move" and said[place].lower() == "by" and not when.endswith(("later", "earlier")) else when
        is_hour = command == "move" or said[place].lower() in ("until", "till")
        when = "at " + when if is_hour and re.fullmatch(r"1?\d|2[0-3]", when) else when
        if effect("time.find", {"text": when, "tz": tz})["isTime"]:
            found.append((" ".join(said[:place]), when))
    # With a time and no name, it is the last one that is meant, even if a reminder has those words in its name.
    is_timed = found and (not found[0][0] or command == "move")
    return found[:2] + ([] if is_timed else [(rest, None)])

def _bare(which):
    return " ".join(re.sub(_FILLER, "", which, flags = re.I).split()).strip(" \"'“”[]")

def _the_last(last, tz):
    found = [each for each in _listed({"search": last, "all": True}, tz) if each["id"] == last] if last else []
    return {"triggers": found, "why": "Which one? Give a word from its name, or its id. Say “list” to see them."}

def _named(command, which, tz, is_eligible):
    """Live reminders come first. The word "reminder" rules out every other kind of trigger."""
    name = _bare(which)
    if not name:
        return {"triggers": [], "why": "Which one? Give a word from its name, or its id. Say “list” to see them."}
    if re.fullmatch(r"all (?:of )?(?:my |the )?reminders|everything", which, re.I):
        return {"triggers": [], "why": "I %s one at a time. Say “list” to see them." % command}
    found = [each for each in _listed({"search": name[:200], "all": True}, tz) if _is_named(each, name)] or _by_time(name, tz)
    found = [each for each in found if is_eligible(each) and ("reminder" in each or not re.search(r"\breminders?\b", which, re.I))]
    live = [each for each in found if each["state"] != "finished" or (command == "done" and "open" in each)]
    if found and not live and command not in ("snooze", "move", "done"):
        return {"triggers": [], "why": "“%s” has already fired, so there is nothing to %s." % (turn.cut(found[0].get("name", name), 80), command)}
    found = live or found
    found = [each for each in found if name.lower() in (each["id"].lower(), str(each.get("name")).lower())] or found
    found = [each for each in found if "reminder" in each] or found
    found = [each for each in found if "snoozeOf" not in each or each["snoozeOf"] not in [other["id"] for other in found]]
    if len(found) > _CHOICES_MAX:
        return {"triggers": [], "why": "Which one? %d have those words. Give more of its name, or its id." % len(found)}
    return {"triggers": found, "why": "I found nothing called “%s”. Say “list” to see what is scheduled." % turn.cut(name, 80)}

def _by_time(name, tz):
    """Those that are due at a time among the words, and have the other words in their name."""
    asked = effect("time.find", {"text": name, "tz": tz})["reminders"][0]
    tried = asked["when"] and try_effect("tool.list", {"when": asked["when"], "limit": 100, "tz": tz})
    others = [word for word in words(name) if word not in words(asked["when"])]
    return [each for each in tried["value"]["triggers"] if _is_named(each, " ".join(others))] if tried and tried["ok"] else []

def _listed(wanted, tz):
    return effect("tool.list", wanted | {"limit": 100, "tz": tz})["triggers"]

def _is_named(trigger, name):
    """By whole words: "tea" does not name "team meeting"."""
    has = words(str(trigger.get("name", "")))
    return name.lower() == trigger["id"].lower() or all([word in has or word + "s" in has for word in words(name)])
