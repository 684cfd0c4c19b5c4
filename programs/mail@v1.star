"""What a rule does with the mail that it heard of."""

__any_tool__ = False

def claim(event, folder):
    """Wait until someone takes the mail, and move it. Gives {won, event}, with the mail's new place in the event."""
    moved = effect("mail.claim", _place(event) | {"to": folder, "subject": event.get("subject", "")})
    return {"won": True, "event": event | {"folder": folder, "entry_id": moved["entryId"]}} if moved["won"] else moved

def briefing(event, draft, style):
    """Lines for an agent's system prompt. None for an event that is no mail."""
    if "mailbox" not in event:
        return []
    lines = ["The mail is in the folder %s of the mailbox %s. search_mail looks there." % (json.encode(event.get("folder")), json.encode(event["mailbox"]))]
    return lines + (["You may save a reply as a draft. It is never sent. " + (style or "")] if draft else [])

def tools(event, draft):
    if "mailbox" not in event:
        return []
    search = _tool("search_mail", "Search this mail's folder, newest first.", "text", "mail.search", {"mailbox": event["mailbox"], "folder": event.get("folder")})
    return [search] + ([_tool("draft_reply", "Save a reply to this mail as a draft.", "body", "mail.draft", _place(event))] if draft else [])

def _tool(name, description, key, effect, fixed):
    takes = {"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}
    return {"name": name, "description": description, "input": takes, "effect": effect, "fixed": fixed}

def _place(event):
    return {"mailbox": event.get("mailbox"), "folder": event.get("folder"), "entryId": event.get("entry_id")}
