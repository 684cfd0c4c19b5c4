"""A household's worth of triggers, runs and messages, made on a real device through its API."""

from tests.support.waiting import wait_for

TZ = "Europe/Berlin"
PROGRAMS = {
    "backup@v1": '''"""Copy the photo albums, and say how far it has come."""

progress = use("progress@v1")

def main(args):
    albums = ["2024", "2025", "Garden"]
    job = progress.start("Photos", total = len(albums))
    for album in albums:
        print("copied", album)
        progress.tick(job, message = album)
    progress.done(job)
    return {"albums": len(albums)}
''',
    "prices@v1": """def main(args):
    offer = {"route": "Berlin to Vienna", "at": now()}
    print("checking", offer["route"])
    if offer["fare"] < args["below"]:
        return "Book it"
    return "Wait"
""",
    "triage@v1": """def main(args):
    return args.get("event", {}).get("subject")
""",
    "renew@v1": """def main(args):
    return http.post("https://library.example/renew", json = {"loans": 3}).status
""",
    "tally@v1": """def parse_intent(payload):
    return payload

def acquire(intent, ctx):
    return {"litres": intent["litres"], "at": now()}

def commit(outcome, tx):
    tx.append("watered", outcome)
""",
}
REMINDERS = {
    "in 40 minutes": "Take the bread out",
    "in 3 hours": "Collect the parcel",
    "tomorrow 9am": "Call the dentist",
    "every weekday at 7:30": "Stand up and stretch",
}
SCHEDULES = {
    "photos": {"name": "Back up the photos", "when": "every day at 02:30", "program": "backup@v1"},
    "fares": {"name": "Watch train fares", "when": "every day at 6pm", "program": "prices@v1", "args": {"below": 40}},
    "library": {"name": "Renew library books", "when": "every monday at 10am", "program": "renew@v1"}
    | {"autonomy": "confirm", "grants": ["http:library.example"]},
    "check": {"name": "Check a host", "when": "manual", "program": "triage@v1", "args": {"host": "{{ host }}"}},
}


def furnish(device):
    """The request to library.example waits for an approval, and so is never made."""

    def post(route, **body):
        return device.call("POST", f"{device.base}/{route}", body)

    def run(trigger_id, times=1):
        for _ in range(times):
            wanted = {"triggerId": trigger_id, "eventId": post("triggers/run-now", id=trigger_id)["id"]}
            wait_for(device_has("agent_trigger_runs", wanted | {"status": {"$ne": "running"}}))

    def device_has(dataset, wanted):
        return lambda: device.query(dataset, filter=wanted)

    device.call("POST", f"/v1/devices/{device.peer}/rename", {"name": "laptop"})
    for name, source in PROGRAMS.items():
        device.call("PUT", f"{device.base}/programs/{name}", {"source": source})
    for when, text in REMINDERS.items():
        post("reminders", when=when, text=text, tz=TZ)
    for trigger_id, fields in SCHEDULES.items():
        post("schedules", id=trigger_id, tz=TZ, **fields)
    spec = {"source": "webhook", "event": "alert", "match": {"subject": "(?i)disk|down"}}
    rule = {"name": "Triage alerts", "kind": "event", "spec": spec, "program": "triage@v1", "autonomy": "autonomous"}
    post("triggers/save", id="alerts", fields=rule)
    for subject in ("Disk nearly full on nas", "Weekly summary"):
        post("events", source="webhook", event="alert", payload={"subject": subject})
    post("work", program="tally@v1", intent={"litres": 2})
    run("photos", 7)
    run("fares", 2)
    run("library")
    device.settled(post("reminders", when="now", text="Water the tomatoes", tz=TZ)["id"])
    post(f"objects/{device.chat}/chat/messages", text="remind me on friday at 5pm to buy flowers", tz=TZ)
    wait_for(device_has("chat_messages", {"replyToMessageId": {"$exists": True}}))
