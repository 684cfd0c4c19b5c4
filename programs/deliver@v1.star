"""Tell one target of a message, an approval request, a failure or an opened breaker. A durable program.

intent: target, kind and about, which is {space, objectId, id}, or None for a nudge.
"""

__any_tool__ = False

store = use("any@v1")

TEXT_CHARS_MAX = 1500  # Most services refuse much more.

def find(about, dataset, id):
    found = store.query(about["space"], about["objectId"], dataset, filter = {"id": id})
    return found[0] if found else None

def message(about):
    found = find(about, "chat_messages", about["id"])
    return found and ("tickwell", found["text"])

def approval(about):
    found = find(about, "agent_approvals", about["id"])
    if not found or found["status"] != "pending":
        return None
    return ("Approval needed", "A run asks to perform %s. See: tickwell approvals" % found["effect"])

def failure(about):
    run = find(about, "agent_trigger_runs", about["id"])
    if not run:
        return None
    trigger = find(about, "agent_triggers", run["triggerId"]) or {"id": run["triggerId"]}
    cause = run.get("error") or run["status"]
    return ("A trigger failed", "%s failed. See: tickwell why %s\n%s" % (called(trigger), trigger["id"], cause))

def breaker(about):
    trigger = find(about, "agent_triggers", about["id"])
    if not trigger or trigger.get("lastStatus") != "auto_disabled":
        return None
    text = "%s was switched off. To switch it on: tickwell resume %s\n%s"
    return ("A trigger was switched off", text % (called(trigger), trigger["id"], trigger["lastError"]))

def called(trigger):
    return trigger.get("name") or trigger["id"]

WORDING = {"message": message, "approval": approval, "failure": failure, "breaker": breaker}
DATASETS = {"message": "chat_messages", "approval": "agent_approvals", "failure": "agent_trigger_runs", "breaker": "agent_triggers"}

def await_turn(intent):
    about = intent.get("about")
    about = about and {"objectId": about["objectId"], "dataset": DATASETS[intent["kind"]], "id": about["id"]}
    for _ in range(1000):  # A restart or a suspend changes how long there is to wait.
        wait_s = effect("notify.turn", {"target": intent["target"], "about": about})
        if not wait_s:
            return
        sleep(wait_s)

def parse_intent(payload):
    if type(payload) != "dict" or not payload.get("target") or payload.get("kind") not in WORDING:
        fail("a delivery needs a target, and a kind that is one of: %s" % ", ".join(WORDING))
    return payload

def acquire(intent, ctx):
    await_turn(intent)
    about = intent.get("about")
    words = WORDING[intent["kind"]](about) if about else ("tickwell", "Something is waiting for you in tickwell.")
    if not words:
        return {"dropped": "What it was to tell of is gone, or has been dealt with."}
    title, text = words
    if len(text) > TEXT_CHARS_MAX:
        text = text[:TEXT_CHARS_MAX - 1] + "…"
    sent = try_effect("notify.send", {"target": intent["target"], "title": title, "text": text})
    if sent["ok"]:
        return {"dropped": None}
    if "notify.no_target" in sent["error"]:
        return {"dropped": "Its target was removed."}
    fail(sent["error"])

def commit(outcome, tx):
    if outcome["dropped"]:
        tx.append("notify.dropped", {"why": outcome["dropped"]})
    return outcome
