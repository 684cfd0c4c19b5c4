"""For each limit that refuses, something of size `n`. It raises a Refusal, or works."""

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
    return lambda b, n: b.script("1", limits={name: n})


def trigger(b, **fields):
    whole = b.reminder("hi", 0, kind="cron", spec={"every_s": 3_600}) | fields
    return b.call("triggers/save", {"fields": whole, "dryRun": True})


def mailbox(b, address="a@example.org", **more):
    return b.call(f"/v1/mailboxes/{address}", {"host": b.site.host, "password": "p", "check": False} | more, "PUT")


def a_calendar(b, name="c", **more):
    return b.call(f"/v1/calendars/{name}", {"location": str(b.home.path / "none.ics"), "tz": "UTC"} | more, "PUT")


def body(b, n):
    return b.call("/v1/match", content=b'{"match": {}, "payload": {}}'.ljust(n))


def nested(b, n):
    return b.call("/v1/match", content='{"match": {}, "payload": {"a": ' + "[" * (n - 2) + "]" * (n - 2) + "}}")


def record(b, n):
    return b.in_notes("upsert", records=[{"id": "large", "fields": {"a": "x" * (n - 100)}}])


async def patterns(b, n):
    """Both places must take it, or both refuse it."""
    query = b.in_notes("query", dataset="few", filter={"a": {"$regex": "a" * n}})
    match = b.call("/v1/match", {"match": {"a": "a" * n}, "payload": {}})
    first, second = await asyncio.gather(query, match, return_exceptions=True)
    assert isinstance(first, Exception) == isinstance(second, Exception)
    if isinstance(first, Exception):
        assert "characters" in str(second)
        raise first


async def modules(b, n):
    return await b.script("\n".join(f'use("lib{number}@v1") if False else 0' for number in range(n)))


async def library(b, n):
    await b.deploy("spin@v1", f"def spin():\n    for i in range({int(n * 0.9)}):\n        pass\nA = spin()")
    return await b.script('use("spin@v1").A')


def journal(b, n):
    each = limits.journal_bytes_max // 16
    return b.script(f'len([len(effect("test.answer", {{"size": {each - 200}}})) for i in range({n // each})])')


async def sleep(b, n):
    started = await b.script(f"sleep({n})", wait=False)
    await b.settle()
    if error := (await b.call(f"/v1/runs/{started['traceRef']}", method="GET"))["error"]:
        raise Refusal("error", error)


def page(b, n):
    b.site.pages["/large"] = 200, {}, b"x" * n
    return b.script('len(http.get(url + "/large").text)')


def redirects(b, n):
    b.site.pages |= {f"/hop{hop}": (302, {"Location": f"/hop{hop - 1}"}) for hop in range(1, n + 1)}
    return b.script(f'http.get(url + "/hop{n}").status')


async def many_secrets(b, n):
    secret = secrets.Secret(value="s3cret", hosts=[b.site.host])

    def add(tx):
        for number in range(len(secrets.load(tx)), n):
            secrets.put(tx, f"s{number}", secret)

    await b.device.store.write(lambda tx: tx.rehearse(lambda: add(tx)))


async def many_mailboxes(b, n):
    for number in range(n):
        await mailbox(b, f"{'a' * (number + 1)}@example.org")


async def many_calendars(b, n):
    for number in range(n):
        await a_calendar(b, "c" * (number + 1))


async def many_targets(b, n):
    async with contextlib.AsyncExitStack() as added:
        for number in range(n):
            target = await b.call("/v1/notify/targets", {"url": f"json://{b.site.host}/{number}"})
            added.push_async_callback(b.call, f"/v1/notify/targets/{target['id']}", method="DELETE")


async def work(b, source=WORK, **request):
    await b.deploy("work@v1", source)
    made = await b.call("work", {"program": "work@v1", "intent": {}} | request)
    await b.settle()
    if (state := await b.call(f"work/{made['id']}", method="GET"))["error"]:
        raise Refusal(state["status"], state["error"])


def facts(b, n):
    return work(b, WORK.replace("pass", f'[tx.append("note", {{"n": i}}) for i in range({n})]'), attempts=1)


async def actions(b, n):
    await b.deploy("idle@v1", "def main(args):\n    pass")
    await b.script(f'effect("run.actions", {{"actions": [{{"program": "idle@v1"}}] * {n}}})')


async def state(b, n):
    await b.deploy("keep@v1", 'def main(args):\n    use("state@v1").set("a", "x" * args["n"])')
    await b.upsert({(name := ids.fresh()): b.reminder("", 0, program="keep@v1", args={"n": n - 8}, ignoreRota=True)})
    await b.settle()
    if (fired := await b.trigger(name))["lastStatus"] != "ok":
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
    "batch_records_max": lambda b, n: b.in_notes(
        "upsert", records=[{"id": str(i), "fields": {"n": i}} for i in range(n)]
    ),
    "record_bytes_max": record,
    "id_chars_max": lambda b, n: b.in_notes("upsert", records=[{"id": "é" * n, "fields": {"a": 1}}]),
    "chat_text_chars_max": lambda b, n: b.call(f"objects/{b.chat}/chat/messages", {"text": "\1" * n, "agent": {}}),
    "phrase_chars_max": lambda b, n: b.call("reminders", {"when": "at " * (n // 3 - 2) + "9pm", "text": "hi"}),
    "filter_terms_max": lambda b, n: b.in_notes("query", dataset="few", filter={f"k{i}": i for i in range(n)}),
    "path_segments_max": lambda b, n: b.in_notes("query", dataset="few", filter={".".join("a" * n): 1}),
    "pattern_chars_max": patterns,
    "source_bytes_max": lambda b, n: b.call("programs/long@v1", {"source": "#" * n}, "PUT"),
    "uses_per_run_max": modules,
    "call_depth_max": lambda b, n: b.script(f"def f(n):\n    return n and f(n - 1)\nf({n - 5})"),
    "fuel_steps_max": run_limit("fuelPerRun"),
    "library_fuel_steps_max": library,
    "timeout_seconds_max": run_limit("timeoutS"),
    "memory_mb_default": lambda b, n: b.script('len("x" * (args["mb"] << 20))', args={"mb": min(n // 4, 1_500)}),
    "memory_mb_min": run_limit("memoryMb"),
    "memory_mb_max": run_limit("memoryMb"),
    "effect_input_bytes_max": lambda b, n: b.script(f'effect("test.answer", {{"padding": "x" * {n - 20}}})'),
    "effect_records_max": lambda b, n: b.script(
        ANY + f'c.delete_records(space, anchor, "gone", [str(i) for i in range({n})])'
    ),
    "effect_result_bytes_max": lambda b, n: b.script(f'len(effect("test.answer", {{"size": {n}}}))'),
    "journal_bytes_max": journal,
    "run_value_bytes_max": lambda b, n: b.script(f'"x" * {n - 2}'),
    "sleep_seconds_max": sleep,
    "pattern_bytes_max": lambda b, n: b.script(f'use("re@v1").search("[ab]{{1000}}" * {n // 40_000}, "a")'),
    "trigger_state_bytes_max": state,
    "command_seconds_max": lambda b, n: declarations.parse("job", {"argv": ["true"], "timeout_s": n}),
    "command_argument_bytes_max": lambda b, n: declarations.Argument().read("text", "x" * n),
    "http_seconds_max": lambda b, n: b.script(f"http.get(url, timeout = {n}).status"),
    "http_reply_bytes_max": page,
    "http_redirects_max": redirects,
    "http_url_chars_max": lambda b, n: b.script(f'http.get(url + "/" + "x" * {n - 1}).status'),
    "secret_chars_max": lambda b, n: b.call("/v1/secrets/long", {"value": "s" * n, "hosts": [b.site.host]}, "PUT"),
    "secrets_max": many_secrets,
    "llm_tokens_max": lambda b, n: Chat.parse({"messages": [{"role": "user", "text": "hi"}], "maxTokens": n}),
    "interval_seconds_min": lambda b, n: trigger(b, spec={"every_s": n}),
    "retry_attempts_max": lambda b, n: trigger(b, retry={"attempts": n}),
    "devices_max": lambda b, n: a_calendar(b, devices=[b.peer] * n),
    "notify_targets_max": many_targets,
    "fact_bytes_max": lambda b, n: work(b, intent={"a": "x" * (n - 500)}),
    "settlement_facts_max": facts,
    "actions_max": actions,
    "tool_items_max": lambda b, n: b.call("/v1/tools/runs", {"input": {"limit": n}}),
    "event_bytes_max": lambda b, n: b.call(
        "events", {"source": "webhook", "event": "e", "payload": {"a": "x" * (n - 8)}}
    ),
    "match_patterns_max": lambda b, n: trigger(
        b, kind="event", spec={"source": "webhook", "event": "e", "match": {f"k{i}": "a" for i in range(n)}}
    ),
    "rulebook_bytes_max": lambda b, n: b.call("rulebook", {"toml": "#" * min(n, 4 * limits.rulebook_bytes_max)}),
    "break_seconds_max": lambda b, n: b.call("rota/break", {"seconds": n}),
    "calendars_max": many_calendars,
    "calendar_lead_seconds_max": lambda b, n: a_calendar(b, leadS=n),
    "calendar_repeats_max": lambda b, n: agenda(repeating(n)),
    "calendar_entries_max": lambda b, n: agenda(*(repeating(10, f"e{i}") for i in range(n // 10))),
    "mailboxes_max": many_mailboxes,
    "mail_folders_max": lambda b, n: mailbox(b, folders=[f"f{i}" for i in range(n)]),
    "mail_setting_chars_max": lambda b, n: mailbox(
        b, password=None, microsoft={"clientId": "c", "authority": b.site.url, "tokens": "x" * n}
    ),
    "mail_found_max": lambda b, n: effects.Search.parse({"mailbox": "a@example.org", "limit": n}),
}
