"""Runs each probe within its limit and beyond it."""

import asyncio
import dataclasses
import inspect

import pytest

from tests.limits import expiry_probes, refusal_probes, truncation_probes
from tests.support.waiting import PATIENCE_S
from tickwell import limits
from tickwell.features.rulebook import tables
from tickwell_spaces.errors import Refusal

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.hypothesis]

FAR = 10


async def attempt(probe, rig, size):
    async with asyncio.timeout(PATIENCE_S):
        return await result if inspect.isawaitable(result := probe(rig, size)) else result


def spellings(value):
    units = [f"{value // size} {unit}" for unit, size in (("KiB", limits.KIB), ("MiB", limits.MIB)) if not value % size]
    return [str(value), f"{value:,}", *units]


@pytest.mark.parametrize("name", refusal_probes.PROBES)
async def test_just_under_works_and_far_over_is_refused_with_the_limit(shared_device, name, limit):
    await attempt(refusal_probes.PROBES[name], shared_device, limit)
    with pytest.raises(Refusal) as refused:
        await attempt(refusal_probes.PROBES[name], shared_device, limit / FAR if name.endswith("_min") else limit * FAR)
    message = refused.value.message
    assert any(words in message for words in spellings(limit)), message
    assert len(message) < limits.run_error_chars_max


@pytest.mark.parametrize("name", truncation_probes.PROBES)
async def test_all_of_what_fits_is_kept_and_no_more(shared_device, name, limit):
    probe = truncation_probes.PROBES[name]
    assert [await attempt(probe, shared_device, size) for size in (limit, limit * FAR)] == [limit, limit]


@pytest.mark.parametrize("name", expiry_probes.PROBES)
async def test_it_holds_until_its_time_and_then_lapses(shared_device, name, limit):
    assert [await attempt(expiry_probes.PROBES[name], shared_device, age) for age in (limit - 1, limit + 1)] == [
        True,
        False,
    ]


async def test_a_run_that_names_no_limits_gets_the_defaults(shared_device):
    trace = await shared_device.call(f"/v1/runs/{(await shared_device.script('1'))['traceRef']}", method="GET")
    assert [*trace["limits"].values()] == [
        limits.fuel_steps_default,
        limits.timeout_seconds_default,
        limits.memory_mb_default,
    ]


@pytest.mark.parametrize(
    "text", ["{}=1", "[{}]", "[[ {} ]]", "a = {{ b = 1, {} = 1 }}"], ids=["key", "table", "array", "inline"]
)
async def test_a_toml_key_of_many_parts_is_refused_before_it_is_parsed(text, monkeypatch):
    monkeypatch.setattr(tables, "tomllib", None)
    for part in ("a", ' "a\\"." ', "''"):
        with pytest.raises(Refusal, match=f"more than {limits.json_depth_max} levels"):
            tables.read(text.format(".".join([part] * 100_000)))


async def test_a_body_with_a_flood_of_faults_has_them_counted_and_not_listed(shared_device):
    with pytest.raises(Refusal, match="100,000 keys are unknown"):
        await shared_device.in_notes("query", **dict.fromkeys(map(str, range(100_000))))


async def test_the_store_is_given_the_devices_limits(shared_device):
    """The tests of the store and of sync use bounds of their own."""
    bounds = dataclasses.asdict(shared_device.device.store.layout.bounds)
    assert bounds == {name: getattr(limits, name) for name in bounds}
