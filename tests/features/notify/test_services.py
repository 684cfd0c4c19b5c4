"""What each service is sent, and what its refusals are called. Every request ends at a server on loopback."""

import asyncio
import json
import socket
import socketserver
import threading
from email import message_from_bytes
from typing import get_args
from urllib.parse import urlsplit

import pytest
import requests
from apprise.manager_plugins import NotificationManager

from tickwell.features.notify import fitting, priorities, services
from tickwell.features.notify.targets import Target
from tickwell_spaces.errors import BadInput, Refusal, Unavailable

BREAK = "\N{ZERO WIDTH SPACE}"
URLS = {
    "discord": f"discord://{'1' * 18}/{'t' * 64}",
    "gotify": "gotify://HOST/token",
    "join": f"join://{'a' * 32}/group.all",
    "json": "json://HOST/hunter2secret",
    "matrix": "matrix://me:token@HOST?mode=matrix",
    "mattermost": "mmost://HOST/token",
    "ntfy": "ntfy://HOST/topic?mode=private",
    "opsgenie": "opsgenie://key/@me?action=new",
    "prowl": f"prowl://{'a' * 40}",
    "pushover": f"pover://{'u' * 30}@{'a' * 30}",
    "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    "sms": "clicksend://me:key@15551234567",
    "teams": "workflow://HOST/3XXX5/iXXXT",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/100",
    "wecom": "wecombot://key",
}
PLUGINS = {plugin.__name__.removeprefix("Notify"): plugin for plugin in NotificationManager().plugins()}


@pytest.fixture
def send(service, monkeypatch):
    """Sends by a service's plugin, and returns the one request that it made. Whatever its host, `service` gets it."""
    deliver = requests.adapters.HTTPAdapter.send

    def to_loopback(adapter, request, **options):
        request.url = urlsplit(request.url)._replace(scheme="http", netloc=service.host).geturl()
        return deliver(adapter, request, **options | {"proxies": {}})

    async def send(name, title="", text="pill", priority=None, options=""):
        url = URLS[name].replace("HOST", service.host)
        url += options and ("&" if "?" in url else "?") + options
        service.requests.clear()
        await services.send(Target("id", name, url, False), title, text, priority)
        [request] = service.requests
        return request

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", to_loopback)
    service.reply = "ok"
    return send


class _Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.taken.append(message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n"))))
                self.wfile.write(self.server.answer + b"\r\n")
            else:
                self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def mail():
    with socketserver.TCPServer(("127.0.0.1", 0), _Mail) as server:
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=a@example.com&to=b@example.com&+x-priority=3"
        server.taken, server.answer, server.target = [], b"250 ok", Target("id", "mail", url, False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("ntfy", "X-Priority", ["min", "low", None, "high", "max"]),
        ("pushover", "priority", ["-2", "-1", "0", "1", "1"]),
        ("gotify", "priority", [0, 3, 5, 8, 10]),
        ("prowl", "priority", ["-2", "-1", "0", "1", "2"]),
        ("join", "priority", ["-2", "-1", "0", "1", "2"]),
        ("opsgenie", "priority", ["P5", "P4", "P3", "P2", "P1"]),
        ("telegram", "disable_notification", [True, True, False, False, False]),
        ("discord", "flags", [4096, 4096, None, None, None]),
        ("json", "priority", [None] * 5),
    ],
)
async def test_a_priority_becomes_the_services_own(send, service, name, field, expected):
    service.reply = '{"requestId": "1"}'
    sent = [await send(name, priority=priority) for priority in get_args(priorities.Priority)]
    assert [request.fields.get(field, request.headers[field]) for request in sent] == expected


async def test_the_urls_priority_stands_unless_one_is_given(send):
    assert (await send("ntfy", options="priority=high")).headers["X-Priority"] == "high"
    assert (await send("ntfy", priority="default", options="priority=high")).headers["X-Priority"] is None
    alarm = (await send("pushover", priority="urgent", options="priority=emergency")).fields
    assert alarm["priority"] == "2" and alarm["retry"] and alarm["expire"]


async def test_mail_gets_its_headers(mail):
    await services.send(mail.target, "two\nlines", "pill", "urgent")
    [sent] = mail.taken
    assert (sent.get_all("X-Priority"), sent["Importance"], sent["Subject"]) == (["1"], "high", "two lines")


def test_the_tables_name_what_apprise_has():
    assert fitting.BYTE_CAPS.keys() <= PLUGINS.keys()
    for name, scale in priorities.SCALES.items():
        offered = PLUGINS[name].template_args[scale.option].get("values", (True, False))
        known = [*offered, *offered.values()] if isinstance(offered, dict) else offered
        assert {str(value) for value in scale.values} <= {str(getattr(each, "value", each)) for each in known}, name


@pytest.mark.parametrize("letter", ["a", "薬", "💊", '"', "*", "<"])
@pytest.mark.parametrize("title", ["", "t" * 300, "薬" * 300])
async def test_long_text_is_cut_to_one_message(send, letter, title):
    text = letter * 9_000
    pushover = (await send("pushover", title, text, options="overflow=split")).fields
    assert pushover["message"] == letter * 1_023 + "…"
    assert pushover["title"] == (title[:249] + "…" if title else "tickwell")

    ntfy = await send("ntfy", title, text)
    assert ntfy.path == "/" and ntfy.fields["message"].endswith("…")
    assert 1_500 < len(ntfy.fields["message"].encode()) < 4_096

    sms = (await send("sms", title, text)).fields["messages"][0]["body"]
    assert len(sms) == 160 and sms.endswith(letter * 100 + "…") and sms.startswith(title[:40])

    discord = (await send("discord", title, text, options="ping=@here")).fields["content"]
    assert 1_990 < len(discord) <= 2_000 and discord.endswith(f"{letter}…👉 @here")

    assert 4_080 < len((await send("telegram", title, text)).fields["text"]) <= 4_096
    assert 2_040 < len((await send("wecom", title, text)).fields["text"]["content"].encode()) <= 2_048


@pytest.mark.parametrize("url", ["mastodon://token@HOST", "kook://token/1234", "zulip://bot@team/" + "a" * 32])
async def test_what_a_plugin_adds_is_counted(send, service, monkeypatch, url):
    monkeypatch.setitem(URLS, "other", url)
    service.reply = '{"code": 0, "id": "1"}'
    fields = (await send("other", "*t* " * 60, "薬 *a* " * 3_000)).fields
    sent = fields.get("status") or fields["content"]
    assert sent.endswith("…") and len(sent) <= services._open(url).body_maxlen


async def test_text_that_just_fits_is_left_whole(send):
    assert (await send("pushover", "t" * 250, "a" * 1_024)).fields["message"] == "a" * 1_024
    assert (await send("sms", "t" * 100, "a" * 58)).fields["messages"][0]["body"] == f"{'t' * 100}\r\n{'a' * 58}"


@pytest.mark.parametrize("name", ["discord", "mattermost", "slack", "telegram", "matrix"])
@pytest.mark.parametrize("options", ["", "format=markdown"])
async def test_nobody_is_mentioned(send, name, options):
    mentions = ["@everyone", "@here", "@channel", "@all", "@room", "@bob", "<@&12>", "<@U12>", "<!channel>"]
    words = " ".join(mentions) + " x@everyone"
    sent = json.dumps((await send(name, words, words, options=options)).fields, ensure_ascii=False)
    assert not [each for each in mentions if each in sent.replace("\\", "")] and "👉" not in sent
    assert sent.replace(BREAK, "").count("@bob") == 2


async def test_markup_stays_text_and_links_and_addresses_stay_whole(send):
    whole = "https://example.com/@a_b_c?d=~e me@example.com 5-6 pm."
    text = f"# *a* _b_ ||c|| `d` [e](f) \\ <g|h>\n> i\n- j\n2. k\n{whole}"
    escaped = r"\# \*a\* \_b\_ \|\|c\|\| \`d\` \[e\](f) \\ \<g\|h>" + f"\n\\> i\n\\- j\n2\\. k\n{whole}"
    assert (await send("discord", "*t*", text)).fields["content"] == f"\\*t\\*\r\n{escaped}"
    assert (await send("mattermost", "", text)).fields["text"] == escaped.replace("\\<", "&lt;")
    assert (await send("discord", "", ":pill:")).fields["content"] == "\\:pill:"

    ntfy = await send("ntfy", "*t*", text)
    assert (ntfy.fields["title"], ntfy.fields["message"], ntfy.headers["X-Markdown"]) == ("*t*", text, None)
    slack = (await send("slack", "", "*a* <b>")).fields
    assert (slack["mrkdwn"], slack["attachments"][0]["text"]) == (False, "*a* &lt;b&gt;")
    telegram = (await send("telegram", "<i>", "*a* <b>")).fields
    assert telegram["parse_mode"] == "HTML" and telegram["text"].split() == ["<b>&lt;i&gt;</b>", "*a*", "&lt;b&gt;"]
    assert (await send("matrix", "", "*a* <b>")).fields["format"] == "plain"
    card = (await send("teams", "*t*", "*a* <at>bob</at>")).fields["attachments"][0]["content"]
    assert [block["text"] for block in card["body"][-2:]] == [r"\*t\*", r"\*a\* \<at\>bob\</at\>"]
    assert "entities" not in card["msteams"]


NOON = "Wed, 03 Mar 2027 12:00:00 GMT"


@pytest.mark.parametrize(
    ("name", "status", "headers", "reply", "wait_s"),
    [
        ("json", 429, {"Retry-After": "120"}, "", 120),
        ("json", 503, {"Retry-After": "Wed, 03 Mar 2027 12:05:00 GMT", "Date": NOON}, "", 300),
        ("json", 429, {"Retry-After": "Wed, 03 Mar 2027 11:00:00 GMT", "Date": NOON}, "", 1),
        ("json", 429, {"Retry-After": "9" * 400}, "", 86_400),
        ("json", 429, {"Retry-After": "soon"}, "", 10),
        ("ntfy", 429, {}, '{"code": 42901, "error": "limit reached"}', 10),
        ("discord", 429, {"Retry-After": "600"}, "", 600),
        ("discord", 429, {"X-RateLimit-Reset-After": "64.2"}, "", 65),
        ("telegram", 429, {}, '{"ok": false, "parameters": {"retry_after": 35}}', 35),
        ("matrix", 429, {}, '{"retry_after_ms": 90000}', 90),
        ("pushover", 429, {"X-Limit-App-Reset": "1804078800", "Date": NOON}, "", 3_600),
    ],
)
async def test_a_rate_limit_says_how_long_and_is_not_slept_through(send, service, name, status, headers, reply, wait_s):
    service.status, service.headers, service.reply = status, headers, reply
    with pytest.raises(Unavailable) as refused:
        await send(name, options="retry=3&wait=20")
    assert refused.value.code == "notify.failed" and refused.value.message.endswith(f". Retry after {wait_s} s.")
    assert "credentials" not in refused.value.message and service.refused == 1


@pytest.mark.parametrize(
    ("name", "status", "reply", "kind", "words"),
    [
        ("json", 413, "", BadInput, "too long"),
        ("ntfy", 413, '{"code": 41303}', BadInput, "too long"),
        ("telegram", 400, '{"description": "Bad Request: message is too long"}', BadInput, "too long"),
        ("discord", 400, '{"content": ["Must be 2000 or fewer in length."]}', BadInput, "too long"),
        ("slack", 200, '{"ok": false, "error": "msg_too_long"}', BadInput, "too long"),
        ("telegram", 400, '{"description": "Bad Request: chat not found"}', Unavailable, "recipients"),
        ("ntfy", 403, '{"code": 40301}', Unavailable, "credentials"),
        ("json", 404, "", Unavailable, "still exists"),
        ("json", 503, "", Unavailable, "that it is up"),
    ],
)
async def test_a_refusal_names_its_cause_and_quotes_nothing(send, service, name, status, reply, kind, words):
    service.status, service.reply = status, reply
    with pytest.raises(kind, match=f"answered {status}.*{words}") as refused:
        await send(name, options="optional=yes")
    assert refused.value.code == ("notify.rejected" if kind is BadInput else "notify.failed")
    assert not any(each in refused.value.message for each in (service.secret, "127.0", "Bad Request", "Retry after"))


@pytest.mark.parametrize(
    ("answer", "code"),
    [(b"552 5.3.4 big", "notify.rejected"), (b"552 5.2.2 full", "notify.failed"), (b"451 later", "notify.failed")],
)
async def test_a_mail_servers_refusal_is_not_taken_for_the_network(mail, answer, code):
    mail.answer = answer
    with pytest.raises(Refusal, match=f"answered {answer[:3].decode()}") as refused:
        await services.send(mail.target, "", "pill")
    assert refused.value.code == code


async def test_a_closed_port_and_a_failed_handshake_are_told_apart(service):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for url, words in [
            (f"json://127.0.0.1:{closed.getsockname()[1]}", "could not be reached"),
            (f"jsons://{service.host}", "No secure connection"),
        ]:
            with pytest.raises(Unavailable, match=words):
                await services.send(Target("id", "phone", url, False), "", "pill")


async def test_an_apps_own_requests_are_left_alone(send, service):
    await send("json")
    service.status = 429
    assert (await asyncio.to_thread(requests.post, f"http://{service.host}", json={}, timeout=5)).status_code == 429
