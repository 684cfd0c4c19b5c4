"""Metrics and JSON logs."""

import json
import re
import time

import httpx
from prometheus_client.parser import text_string_to_metric_families


def test_metrics_count_outcomes_and_lateness_and_neither_they_nor_the_log_hold_a_users_text(make_served):
    served = make_served("--metrics", "127.0.0.1:0", "--json-logs").start()
    served.upsert({"private-id": served.reminder("private text", time.time() - 20, name="private name")})
    served.settled("private-id")
    said = " ".join(json.loads(line)["message"] for line in served.log.read_text().splitlines())
    assert "Warning" not in said
    text = httpx.get(re.search(r"http://\S+/metrics", said)[0], trust_env=False).text
    found = {(s.name, *s.labels.values()): s.value for f in text_string_to_metric_families(text) for s in f.samples}
    assert found["tickwell_runs_total", "schedule", "ok"] == 1 and found["tickwell_queue_depth", "due"] == 0
    assert (found["tickwell_lateness_seconds_bucket", "15.0"], found[("tickwell_lateness_seconds_count",)]) == (0, 1)
    assert not any(secret in text + said for secret in ("private", served.space)) and served.stop() == 0
