"""Each way that a call fails has a code and a next step, and is tried once."""

import asyncio
import sys

import pytest

from tests.support.provider import both, drops, fails, hangs, says, sends
from tests.support.waiting import until
from tickwell import limits


@pytest.mark.limit("llm_reply_bytes_max")
@both
async def test_each_failure_of_a_provider_has_its_code(model, ask):
    cases = [
        (fails(400, "Too long."), "bad_request", "status 400 (Too long)."),
        (fails(401), "unauthorized", "tickwell model set"),
        (fails(403, "No credit."), "unauthorized", "(No credit)"),
        (sends({"error": {"code": "insufficient_quota"}}, 429), "unauthorized", "credit"),
        (fails(404, "No such model."), "bad_request", "Check the model's name"),
        (fails(408), "timeout", "Try later."),
        (fails(429), "rate_limited", "Try later."),
        (fails(429, retry_after=1.5), "rate_limited", "Retry after 2 s."),
        (fails(429, retry_after="Wed, 03 Mar 2027 08:01:00 GMT"), "rate_limited", "Retry after 60 s."),
        (fails(429, retry_after="nan"), "rate_limited", "Try later."),
        (fails(529, "Overloaded", retry_after=7), "unavailable", "(Overloaded). Retry after 7 s."),
        (sends(b"<h1>Bad Gateway</h1>", 502), "unavailable", "status 502. Try later."),
        (sends(b"", 307, {"location": f"{model.url}/moved"}), "bad_request", "never followed"),
        (drops(), "unavailable", "broke off"),
        (sends(b"<html>"), "bad_reply", "not a model's answer"),
        (sends({"error": {"message": "Upstream failed"}}), "bad_reply", "(Upstream failed)"),
        (says("x" * limits.llm_reply_bytes_max), "bad_reply", "Ask for less"),
    ]
    for step, code, words in cases:
        model.script(step)
        error = await ask()
        assert error.startswith(f"llm.{code}: ") and words in error
    assert len(model.requests) == len(cases)


@pytest.mark.limit("llm_seconds")
async def test_a_silent_model_times_out(rig, model, ask):
    model.script(hangs())
    asking = asyncio.create_task(ask())
    await until(lambda: model.requests)
    await rig.clock.advance(limits.llm_seconds)
    assert (await asking).startswith("llm.timeout: ")


async def test_with_no_model_it_says_how_to_choose_one(ask):
    assert await ask() == "llm.not_configured: No language model is set. Choose one with `tickwell model set`."


async def test_with_no_sdk_it_says_what_to_install(model, ask, monkeypatch):
    monkeypatch.setitem(sys.modules, model.kind, None)
    monkeypatch.delitem(sys.modules, f"tickwell.features.llm.{model.kind}", raising=False)
    error = await ask()
    assert error.startswith("llm.not_installed: ") and f"pip install 'tickwell[{model.kind}]'" in error
