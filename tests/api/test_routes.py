"""The API of one running device: who may call, what is refused, and the shapes of replies."""

import http.client
import json
import re
import uuid
from contextlib import closing

import httpx
import pytest

from tickwell import limits

S = "/v1/spaces/{space}"
OPEN = {
    "/v1/console/sessions",
    "/v1/feeds/{secret}.ics",
    "/v1/health",
    S + "/bundles/{bundle}/children",
    S + "/upsert",
    S + "/query",
    S + "/query/subscribe",
    S + "/delete-records",
    S + "/objects/{chat}/chat/messages",
}


@pytest.fixture
def device(shared_served):
    return shared_served


@pytest.fixture
def tokenless(device):
    with httpx.Client(base_url=device.url, timeout=device.http.timeout, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def dataset():
    return f"notes-{uuid.uuid4().hex}"


@pytest.fixture
def post(device, dataset):
    """Posts to a route of the space, about this test's own dataset."""

    def post(route, client=device.http, **body):
        return client.post(f"{device.base}/{route}", json={"objectId": device.anchor, "dataset": dataset} | body)

    return post


def refused(reply, status, code):
    """Gives the message."""
    assert reply.status_code == status, reply.text
    assert reply.json().keys() == {"error"}
    error = reply.json()["error"]
    assert error.keys() - {"details"} == {"code", "message"}
    assert error["code"] == code
    return error["message"]


def test_every_route_needs_the_token_or_is_on_the_open_list(device, tokenless):
    opened = set()
    for path, operations in tokenless.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            reply = tokenless.request(method, re.sub(r"{\w+}", "x", path.replace("{space}", device.space)))
            if reply.status_code == 401:
                refused(reply, 401, "auth.required")
                assert reply.headers["www-authenticate"] == "Bearer"
            else:
                opened.add(path)
            assert (operation["security"] == [{"token": []}]) == (reply.status_code == 401)
    assert opened == OPEN


@pytest.mark.parametrize("authorization", [b"Bearer wrong", b"Bearer", b"Basic TOKEN", b"TOKEN", b"Bearer \xe9"])
def test_a_wrong_token_is_refused_even_where_none_is_needed(device, authorization):
    headers = {"Authorization": authorization.replace(b"TOKEN", device.token.encode())}
    refused(device.http.post(f"{device.base}/query", headers=headers), 401, "auth.invalid")


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("host", "other.example"),
        ("host", "localhost.other.example"),
        ("origin", "https://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(device, header, value):
    for path in ("/v1/health", "/v1/spaces", "/openapi.json"):
        refused(device.http.get(path, headers={header: value}), 403, f"request.foreign_{header}")


def test_the_devices_own_origin_is_let_in(device):
    reply = device.http.get("/v1/health", headers={"Host": "LocalHost:7001", "Origin": "http://localhost:7001"})
    assert reply.json()["status"] == "ok"


def test_a_spaces_id_alone_opens_its_records_and_the_origin_says_so(post, tokenless):
    assert post("upsert", tokenless, records=[{"id": "a", "fields": {"n": 1}}]).json()["created"] == 1
    assert post("query", tokenless).json() == {"records": [{"id": "a", "n": 1}]}
    assert post("query", includeOrigin=True).json()["records"][0]["$origin"]["kind"] == "tokenless"


def test_a_lack_of_authority_refuses_the_whole_batch(device, post, tokenless):
    plain = device.reminder("later", 4e9)
    records = [{"id": "plain", "fields": plain}, {"id": "granted", "fields": plain | {"grants": ["http:a.example"]}}]
    refused(post("upsert", tokenless, dataset="agent_triggers", records=records), 403, "capability_denied")
    assert device.query("agent_triggers", filter={"id": {"$in": ["plain", "granted"]}}) == []


@pytest.mark.parametrize("name", ["chat_messages", "agent_trigger_runs", "programs"])
def test_the_runtimes_datasets_cannot_be_upserted(post, name):
    refused(post("upsert", dataset=name, records=[{"id": "a", "fields": {}}]), 403, "dataset.reserved")


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        (b"", "request.invalid", "needs a JSON object"),
        (b"[]", "request.invalid", "must be an object"),
        (b"{}", "request.invalid", "objectId is required"),
        (b'{"a": ', "json.invalid", "malformed"),
        (b'{"a": "\xff"}', "json.invalid", "malformed"),
        (b'{"a": NaN}', "json.invalid", "NaN"),
        (b'{"a": 1e999}', "json.invalid", "Infinity"),
        (b'{"a": 99999999999999999999}', "json.invalid", "64 bits"),
        (b'{"a": "\\ud800"}', "json.invalid", "surrogate"),
        pytest.param(b"[" * 65 + b"]" * 65, "json.too_deep", "64 levels", id="just too deep"),
        pytest.param(b"[" * 100_000, "json.too_deep", "64 levels", id="far too deep"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(device, body, code, cause):
    assert cause in refused(device.http.post(f"{device.base}/upsert", content=body), 400, code)


@pytest.mark.parametrize(
    ("options", "code", "cause"),
    [
        ({"limt": 1}, "request.invalid", "unknown key 'limt'"),
        ({"limit": "1"}, "request.invalid", "limit"),
        ({"filter": {"n": {"$near": 1}}}, "query.invalid", "$near"),
        ({"filter": {"n": {"$regex": "("}}}, "query.invalid", "RE2"),
    ],
)
@pytest.mark.parametrize("route", ["query", "query/subscribe"])
def test_a_wrong_query_is_refused_by_name(post, route, options, code, cause):
    assert cause in refused(post(route, **options), 400, code)


def test_a_count_past_any_integer_of_the_store_is_refused(device):
    assert "limit" in refused(device.http.get(f"/v1/notify/deliveries?limit={2**70}"), 400, "request.invalid")


def test_a_body_declared_too_large_is_refused_unread(device):
    with closing(http.client.HTTPConnection(device.url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("POST", f"{device.base}/upsert", headers={"Content-Length": str(2**40)})
        reply = connection.getresponse()
        assert (reply.status, json.load(reply)["error"]["code"]) == (413, "request.too_large")


def test_a_chunked_body_is_held_to_the_same_limit(device):
    chunks = iter([b" " * limits.request_body_bytes_max, b"{}"])
    refused(device.http.post(f"{device.base}/upsert", content=chunks), 413, "request.too_large")


def test_a_body_is_json_whatever_its_label_or_byte_order_mark(device):
    body = b"\xef\xbb\xbf" + json.dumps({"objectId": device.anchor, "dataset": "empty"}).encode()
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert device.http.post(f"{device.base}/query", content=body, headers=form).json() == {"records": []}


def test_what_does_not_exist_is_not_found(device, post):
    body = {"objectId": device.anchor, "dataset": "notes"}
    refused(device.http.post("/v1/spaces/nowhere/query", json=body), 404, "space.not_found")
    refused(post("query", objectId="nothing"), 404, "object.not_found")
    refused(post("upsert", objectId="nothing", records=[]), 404, "object.not_found")
    refused(device.http.get("/v1/runs/nothing"), 404, "run.not_found")
    refused(device.http.get("/v1/nothing"), 404, "route.not_found")
    refused(device.http.get("/v1/run"), 405, "route.wrong_method")


def test_an_upsert_changes_only_the_fields_sent(device, dataset):
    device.upsert({"a": {"keep": 1, "clear": 2}, "b": {"n": 1}}, dataset)
    reply = device.upsert({"a": {"clear": None, "add": 3}, "b": {"n": 1}, "c": {}}, dataset)
    assert reply == {"created": 1, "updated": 1, "skipped": 1, "rejections": []}
    assert device.query(dataset, filter={"id": "a"}) == [{"id": "a", "keep": 1, "add": 3}]


def test_deleted_ids_and_large_records_are_rejected_one_by_one(device, dataset, post):
    device.upsert({"old": {"n": 1}}, dataset)
    assert post("delete-records", recordIds=["old", "unknown"]).json() == {"recordIds": ["old", "unknown"]}
    large = {"text": "x" * limits.record_bytes_max}
    reply = device.upsert({"old": {}, "unknown": {}, "large": large, "fine": {}}, dataset)
    assert [(each["index"], each["id"], each["code"]) for each in reply["rejections"]] == [
        (0, "old", "upsert.record_deleted"),
        (1, "unknown", "upsert.record_deleted"),
        (2, "large", "record.too_large"),
    ]
    assert device.query(dataset) == [{"id": "fine"}]


def test_a_trigger_that_cannot_fire_is_stored_with_a_warning(device):
    reply = device.upsert({"broken": {"kind": "once", "spec": {}}})
    assert (reply["created"], [each["code"] for each in reply["warnings"]]) == (1, ["trigger.invalid_spec"])


def test_a_thousand_records_are_written_at_once_and_paged(device, dataset, post):
    assert device.upsert({f"r{n}": {"n": n, "other": 0} for n in range(1000)}, dataset)["created"] == 1000
    assert len(device.query(dataset)) == 1000
    window = {"sort": ["-n"], "offset": 1, "limit": 2, "includeTotal": True, "projection": {"n": 1}}
    assert post("query", filter={"n": {"$lt": 500}}, **window).json() == {
        "records": [{"id": "r498", "n": 498}, {"id": "r497", "n": 497}],
        "total": 500,
        "hasNext": True,
    }


def test_a_subscription_gives_a_snapshot_and_then_changes(device, dataset, post):
    device.upsert({"a": {"n": 1}}, dataset)
    body = {"objectId": device.anchor, "dataset": dataset, "filter": {"n": {"$gt": 0}}}
    with device.http.stream("POST", f"{device.base}/query/subscribe", json=body) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        lines = (line.partition(": ")[2] for line in reply.iter_lines() if line.startswith(("event", "data")))
        events = ((name, json.loads(data)) for name, data in zip(lines, lines, strict=True))
        assert [next(events), next(events)] == [("ready", {}), ("snapshot", {"records": [{"id": "a", "n": 1}]})]
        device.upsert({"a": {"n": 2}, "b": {"n": 3}, "outside": {"n": 0}}, dataset)
        added, updated = {"id": "b", "doc": {"id": "b", "n": 3}}, {"id": "a", "doc": {"id": "a", "n": 2}}
        assert next(events) == ("changes", [{"added": [added], "updated": [updated], "removed": []}])
        post("delete-records", recordIds=["a"])
        assert next(events) == ("changes", [{"added": [], "updated": [], "removed": [{"id": "a"}]}])


def test_a_posted_message_is_a_dated_record_of_the_chat(device):
    reply = device.http.post(f"{device.base}/objects/{device.chat}/chat/messages", json={"text": "héllo"})
    assert reply.status_code == 201
    [message] = device.query("chat_messages", filter={"id": reply.json()["recordIds"][0]})
    assert (message.keys(), message["text"]) == ({"id", "text", "createdAt"}, "héllo")
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", message["createdAt"]["$date"])


def test_a_new_space_is_listed_and_has_its_own_anchor(device):
    reply = device.http.post("/v1/spaces", json={"name": "Work"})
    space = reply.json()["id"]
    assert reply.status_code == 201
    assert {"id": space, "name": "Work"} in device.call("GET", "/v1/spaces")["spaces"]
    child = device.call("POST", f"/v1/spaces/{space}/bundles/bao%2Fv1/children", {"seed": "bao/triggers/v1"})
    assert child["objectId"] == device.call("GET", f"/v1/env?space={space}")["anchor"] != device.anchor


def test_a_deployed_program_is_run_traced_and_replayed(device):
    source = "def main(args):\n    print('hi')\n    return [args['n'], now()]"
    assert device.call("PUT", f"{device.base}/programs/stamp@v1", {"source": source}) == {"name": "stamp@v1"}
    run = device.call("POST", "/v1/run", {"program": "stamp@v1", "args": {"n": 7}})
    assert run.keys() == {"status", "value", "error", "output", "traceRef", "durationMs", "fuelUsed"}
    assert (run["status"], run["output"], run["value"][0]) == ("ok", "hi\n", 7)
    trace = device.call("GET", f"/v1/runs/{run['traceRef']}")
    assert {name: trace[name] for name in run} == run
    assert [(each["effect"], each["output"]) for each in trace["effects"]] == [("time.now", run["value"][1])]
    assert trace["startedAt"] <= trace["effects"][0]["startedAt"] and trace["effects"][0]["durationMs"] >= 0
    replayed = device.call("POST", f"/v1/runs/{run['traceRef']}/replay")
    assert replayed == {"matches": True, "value": run["value"], "difference": None}


def test_a_guests_fault_is_an_answer_and_not_a_refusal(device):
    run = device.call("POST", "/v1/run", {"source": "x = 1\nx // 0"})
    assert run["status"] == "error"
    assert "script.star:2" in run["error"]


def test_a_missing_program_is_named(device):
    assert "absent@v1" in refused(device.http.post("/v1/run", json={"program": "absent@v1"}), 404, "program.not_found")


def test_a_deployment_is_refused_for_its_source_or_its_name(device):
    def deploy(name, source):
        return device.http.put(f"{device.base}/programs/{name}", json={"source": source})

    assert "bad@v1:2" in refused(deploy("bad@v1", "x = 1\ndef ("), 400, "program.invalid")
    assert "a/b@v1" in refused(deploy("a%2Fb@v1", "x = 1"), 400, "program.invalid_name")
