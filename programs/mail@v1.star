"""What a rule does with the mail that it heard of."""

__any_tool__ = False

_CLAIM_TRIES_MAX = 20
_MENDABLE = ("mail.no_folder", "mail.unreachable", "mail.untrusted", "mail.sign_in_refused", "mail.refused")

def claim(event, folder):
    """Wait until someone takes the mail, and move it.

    Gives {won, by, event}, with the mail's new folder in the event, or {won, by, reason}. After a failure that a person
    can mend, they are told and asked again.
    """
    if event.get("folder", "").lower() == folder.strip(" /").lower():
        return {"won": False, "by": None, "reason": "The mail is in the claim folder already."}
    problem = ""
    for _ in range(_CLAIM_TRIES_MAX):
        tried = try_effect("mail.claim", _place(event) | {"to": folder, "problem": problem})
        if tried["ok"]:
            return tried["value"] | ({"event": event | {"folder": folder}} if tried["value"]["won"] else {})
        if not tried["error"].startswith(_MENDABLE):
            break
        problem = tried["error"].partition(": ")[2]
    fail(tried["error"])

def search(event, text, limit = 10):
    """The newest mails in this one's folder that hold the text."""
    return effect("mail.search", _folder(event) | {"text": text, "limit": limit})

def draft(event, body):
    """Once a person approves, save a reply in Drafts. Gives {saved, to}."""
    return effect("mail.draft", _place(event) | {"body": body})

def briefing(arrived, event, may_draft, style):
    """Lines for an agent's system prompt. `arrived` is the event as it was before any claim."""
    place = _folder(arrived)
    lines = ["The mail came to the folder %s of the mailbox %s. search_mail looks there." % (json.encode(place["folder"]), json.encode(place["mailbox"]))]
    if _folder(event) != place:
        lines.append("It was claimed, which moved it to %s. search_claimed looks there." % json.encode(event["folder"]))
    return lines + (["You may save a reply as a draft. It is never sent. " + (style or "")] if may_draft else [])

def tools(arrived, event, may_draft):
    found = [_tool("search_mail", "Search the folder that this mail came to for a word or a phrase, newest first.", "text", "mail.search", _folder(arrived))]
    if _folder(event) != _folder(arrived):
        found.append(_tool("search_claimed", "Search the mails that have been claimed, in the same way.", "text", "mail.search", _folder(event)))
    return found + ([_tool("draft_reply", "Save a reply to this mail as a draft.", "body", "mail.draft", _place(event))] if may_draft else [])

def _tool(name, description, key, effect, fixed):
    takes = {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}
    return {"name": name, "description": description, "input": takes, "effect": effect, "fixed": fixed}

def _folder(event):
    return {"mailbox": event.get("mailbox", ""), "folder": event.get("folder") or "Inbox"}

def _place(event):
    return _folder(event) | {"entryId": event.get("entry_id", ""), "subject": str(event.get("subject", ""))[:200], "sender": str(event.get("from", ""))[:200]}
