"""Show on the run's record how far a job has come, and tell a chat how it ended.

`notify` is True for the space's chat, a chat's id, or a dict with chatId and perhaps space, such as a trigger's args.
"""

def start(job, total = None, message = None):
    """Gives the job's name, for the other calls."""
    _report("progress.start", job, message, total = total)
    return job

def tick(job, done = None, total = None, message = None):
    """`done` is the count so far. Without it, the count goes up by one."""
    _report("progress.tick", job, message, done = done, total = total)

def done(job, message = None, notify = None):
    _report("progress.done", job, message, notify = _chat(notify))

def fail(job, message = None, notify = None):
    """Also ends the run, as an error."""
    _report("progress.fail", job, message, notify = _chat(notify))
    _tickwell_fail("%s failed" % job + (": %s" % _text(message) if message else ""))

def _report(name, job, message, **rest):
    fields = dict(job = job, message = _text(message), **rest)
    effect(name, {key: value for key, value in fields.items() if value != None})

def _text(message):
    return message if message == None or type(message) == "string" else json.encode(message)

def _chat(notify):
    if notify == None or notify == False:
        return None
    if notify == True:
        return {}
    if type(notify) == "string":
        return {"chatId": notify}
    if type(notify) != "dict":
        _tickwell_fail("notify takes True, a chat's id, or {space, chatId}")
    chat = {"space": notify.get("space"), "chatId": notify.get("chatId") or notify.get("chat_id")}
    return {key: value for key, value in chat.items() if value != None}
