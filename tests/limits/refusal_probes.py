"""Probes for limits that refuse. Each tries something of size `n`, and either succeeds or raises a Refusal."""

import asyncio
import contextlib

from tests.support.ics import calendar, event
from tickwell import limits
from tickwell.features.calendar.parser import expand
from tickwell.features.commands import declarations
from tickwell.features.http import secrets
from tickwell.features.llm.conversation import Chat
from tickwell.features.mail import effects
from tickwell_spaces import ids
from tickwell_spaces.errors import Refusal

ANY = 'c = use("any@v1")\n'
WORK = "def parse_intent(p):\n    return p\ndef acquire(i, ctx):\n    return i\ndef commit(o, tx):\n    pass\n"
MORNING = 1_804_060_800  # 08:00 UTC on 3 March 2027.


def run_limit(name):
    return lambda rig, n: rig.script("1", limits={name: n})


def trigger(rig, **fields):
    whole = rig.reminder("hi", 0, kind="cron", spec={"every_s": 3_600}) | fields
    return rig.call("triggers/save", {"fields": whole, "dryRun": True})


def mailbox(rig, address="a@example.org", **more):
    return rig.call(f"/v1/mailboxes/{address}", {"host": rig.site.host, "password": "p", "check": False} | more, "PUT")


def a_calendar(rig, name="c", **more):
    return rig.call(f"/v1/calendars/{name}", {"location": str(rig.home.path / "none.ics"), "tz": "UTC"} | more, "PUT")


def body(rig, n):
    return rig.call("/v1/match", content=b'{"match": {}, "payload": {}}'.ljust(n))


def nested(rig, n):
    return rig.call("/v1/match", content='{"match": {}, "payload": {"a": ' + "[" * (n - 2) + "]" * (n - 2) + "}}")


def record(rig, n):
    return rig.in_notes("upsert", records=[{"id": "large", "fields": {"a": "x" * (n - 100)}}])


async def patterns(rig, n):
    """Tries a pattern in a query and in a rule's match. Both must accept it, or both refuse it."""
    query = rig.in_notes("query", dataset="few", filter={"a": {"$regex": "a" * n}})
    match = rig.call("/v1/match", {"match": {"a": "a" * n}, "payload": {}})
    first, second = await asyncio.gather(query, match, return_exceptions=True)
    assert isinstance(first, Exception) == isinstance(second, Exception)
    if isinstance(first, Exception):
        assert "characters" in str(second)
        raise first


async def modules(rig, n):
    return await rig.script("\n".join(f'use("lib{number}@v1") if False else 0' for number in range(n)))


async def library(rig, n):
    await rig.deploy("spin@v1", f"def spin():\n    for i in range({int(n * 0.9)}):\n        pass\nA = spin()")
    return await rig.script('use("spin@v1").A')


def journal(rig, n):
    each = limits.journal_bytes_max // 16
    return rig.script(f'len([len(effect("test.answer", {{"size": {each - 200}}})) for i in range({n // each})])')


async def sleep(rig, n):
    started = await rig.script(f"sleep({n})", wait=False)
    await rig.settle()
    if error := (await rig.call(f"/v1/runs/{started['traceRef']}", method="GET"))["error"]:
        raise Refusal("error", error)


def page(rig, n):
    rig.site.pages["/large"] = 200, {}, b"x" * n
    return rig.script('len(http.get(url + "/large").text)')


def redirects(rig, n):
    rig.site.pages |= {f"/hop{hop}": (302, {"Location": f"/hop{hop - 1}"}) for hop in range(1, n + 1)}
    return rig.script(f'http.get(url + "/hop{n}").status')


async def many_secrets(rig, n):
    secret = secrets.Secret(value="s3cret", hosts=[rig.site.host])

    def add(tx):
        for number in range(len(secrets.load(tx)), n):
            secrets.put(tx, f"s{number}", secret)

    await rig.device.store.write(lambda tx: tx.rehearse(lambda: add(tx)))


async def many_mailboxes(rig, n):
    for number in range(n):
        await mailbox(rig, f"{'a' * (number + 1)}@example.org")


async def many_calendars(rig, n):
    for number in range(n):
        await a_calendar(rig, "c" * (number + 1))


async def many_targets(rig, n):
    async with contextlib.AsyncExitStack() as added:
        for number in range(n):
            target = await rig.call("/v1/notify/targets", {"url": f"json://{rig.site.host}/{number}"})
            added.push_async_callback(rig.call, f"/v1/notify/targets/{target['id']}", method="DELETE")


async def work(rig, source=WORK, **request):
    await rig.deploy("work@v1", source)
    made = await rig.call("work", {"program": "work@v1", "intent": {}} | request)
    await rig.settle()
    if (state := await rig.call(f"work/{made['id']}", method="GET"))["error"]:
        raise Refusal(state["status"], state["error"])


def facts(rig, n):
    return work(rig, WORK.replace("pass", f'[tx.append("note", {{"n": i}}) for i in range({n})]'), attempts=1)


async def actions(rig, n):
    await rig.deploy("idle@v1", "def main(args):\n    pass")
    await rig.script(f'effect("run.actions", {{"actions": [{{"program": "idle@v1"}}] * {n}}})')


async def state(rig, n):
    await rig.deploy("keep@v1", 'def main(args):\n    use("state@v1").set("a", "x" * args["n"])')
    await rig.upsert(
        {(name := ids.fresh()): rig.reminder("", 0, program="keep@v1", args={"n": n - 8}, ignoreRota=True)}
    )
    await rig.settle()
    if (fired := await rig.trigger(name))["lastStatus"] != "ok":
        raise Refusal(fired["lastStatus"], fired["lastError"])


def agenda(*events):
    found = expand(calendar(*events), (MORNING, MORNING + 35 * 86_400), "UTC", None)
    if found.left_out:
        raise Refusal("left out", found.left_out[0])


def repeating(count, name="often"):
    return event(name, "DTSTART:20270303T090000Z", f"RRULE:FREQ=MINUTELY;COUNT={count}")


PROBES = {
    "request_body_bytes_max": body,
    "json_depth_max": nested,
    "batch_records_max": lambda rig, n: rig.in_notes(
        "upsert", records=[{"id": str(i), "fields": {"n": i}} for i in range(n)]
    ),
    "record_bytes_max": record,
    "id_chars_max": lambda rig, n: rig.in_notes("upsert", records=[{"id": "é" * n, "fields": {"a": 1}}]),
    "chat_text_chars_max": lambda rig, n: rig.call(
        f"objects/{rig.chat}/chat/messages", {"text": "\1" * n, "agent": {}}
    ),
    "phrase_chars_max": lambda rig, n: rig.call("reminders", {"when": "at " * (n // 3 - 2) + "9pm", "text": "hi"}),
    "filter_terms_max": lambda rig, n: rig.in_notes("query", dataset="few", filter={f"k{i}": i for i in range(n)}),
    "path_segments_max": lambda rig, n: rig.in_notes("query", dataset="few", filter={".".join("a" * n): 1}),
    "pattern_chars_max": patterns,
    "source_bytes_max": lambda rig, n: rig.call("programs/long@v1", {"source": "#" * n}, "PUT"),
    "uses_per_run_max": modules,
    "call_depth_max": lambda rig, n: rig.script(f"def f(n):\n    return n and f(n - 1)\nf({n - 5})"),
    "fuel_steps_max": run_limit("fuelPerRun"),
    "library_fuel_steps_max": library,
    "timeout_seconds_max": run_limit("timeoutS"),
    "memory_mb_default": lambda rig, n: rig.script('len("x" * (args["mb"] << 20))', args={"mb": min(n // 4, 1_500)}),
    "memory_mb_min": run_limit("memoryMb"),
    "memory_mb_max": run_limit("memoryMb"),
    "effect_input_bytes_max": lambda rig, n: rig.script(f'effect("test.answer", {{"padding": "x" * {n - 20}}})'),
    "effect_records_max": lambda rig, n: rig.script(
        ANY + f'c.delete_records(space, anchor, "gone", [str(i) for i in range({n})])'
    ),
    "effect_result_bytes_max": lambda rig, n: rig.script(f'len(effect("test.answer", {{"size": {n}}}))'),
    "journal_bytes_max": journal,
    "run_value_bytes_max": lambda rig, n: rig.script(f'"x" * {n - 2}'),
    "sleep_seconds_max": sleep,
    "pattern_bytes_max": lambda rig, n: rig.script(f'use("re@v1").search("[ab]{{1000}}" * {n // 40_000}, "a")'),
    "trigger_state_bytes_max": state,
    "command_seconds_max": lambda rig, n: declarations.parse("job", {"argv": ["true"], "timeout_s": n}),
    "command_argument_bytes_max": lambda rig, n: declarations.Argument().read("text", "x" * n),
    "http_seconds_max": lambda rig, n: rig.script(f"http.get(url, timeout = {n}).status"),
    "http_reply_bytes_max": page,
    "http_redirects_max": redirects,
    "http_url_chars_max": lambda rig, n: rig.script(f'http.get(url + "/" + "x" * {n - 1}).status'),
    "secret_chars_max": lambda rig, n: rig.call(
        "/v1/secrets/long", {"value": "s" * n, "hosts": [rig.site.host]}, "PUT"
    ),
    "secrets_max": many_secrets,
    "llm_tokens_max": lambda rig, n: Chat.parse({"messages": [{"role": "user", "text": "hi"}], "maxTokens": n}),
    "interval_seconds_min": lambda rig, n: trigger(rig, spec={"every_s": n}),
    "retry_attempts_max": lambda rig, n: trigger(rig, retry={"attempts": n}),
    "devices_max": lambda rig, n: a_calendar(rig, devices=[rig.peer] * n),
    "notify_targets_max": many_targets,
    "fact_bytes_max": lambda rig, n: work(rig, intent={"a": "x" * (n - 500)}),
    "settlement_facts_max": facts,
    "actions_max": actions,
    "tool_items_max": lambda rig, n: rig.call("/v1/tools/runs", {"input": {"limit": n}}),
    "event_bytes_max": lambda rig, n: rig.call(
        "events", {"source": "webhook", "event": "e", "payload": {"a": "x" * (n - 8)}}
    ),
    "match_patterns_max": lambda rig, n: trigger(
        rig, kind="event", spec={"source": "webhook", "event": "e", "match": {f"k{i}": "a" for i in range(n)}}
    ),
    "rulebook_bytes_max": lambda rig, n: rig.call("rulebook", {"toml": "#" * min(n, 4 * limits.rulebook_bytes_max)}),
    "break_seconds_max": lambda rig, n: rig.call("rota/break", {"seconds": n}),
    "calendars_max": many_calendars,
    "calendar_lead_seconds_max": lambda rig, n: a_calendar(rig, leadS=n),
    "calendar_repeats_max": lambda rig, n: agenda(repeating(n)),
    "calendar_entries_max": lambda rig, n: agenda(*(repeating(10, f"e{i}") for i in range(n // 10))),
    "mailboxes_max": many_mailboxes,
    "mail_folders_max": lambda rig, n: mailbox(rig, folders=[f"f{i}" for i in range(n)]),
    "mail_setting_chars_max": lambda rig, n: mailbox(
        rig, password=None, microsoft={"clientId": "c", "authority": rig.site.url, "tokens": "x" * n}
    ),
    "mail_found_max": lambda rig, n: effects.Search.parse({"mailbox": "a@example.org", "limit": n}),
}
