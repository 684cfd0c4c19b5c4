"""Rulebooks that are mistyped, or good TOML with the wrong things in it."""

import datetime
import tomllib

import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from tests.features.rulebook.test_rulebook import SAMPLE, declare, load
from tests.fuzz.mutating import ODD_VALUES, altered, retyped
from tests.support.generating import seeded
from tickwell.features.rulebook import exporter, importer, tables
from tickwell_spaces.errors import BadInput

WHOLE = tomllib.loads(SAMPLE)
MORE = {"grants": ["notify"], "hosts": ["local"], "timeout": 5, "max_consecutive_failures": 2, "autonomy": "confirm"}
BOOKS = [
    *({"schedule": [table], "runbook": WHOLE["runbook"]} for table in WHOLE["schedule"]),
    *({"triggers": {name: table}} for name, table in WHOLE["triggers"].items()),
    {"schedule": [{"id": "s", "when": {"every": 90, "timezone": "UTC"}, "runnable": "remind"} | MORE]},
    {"runbook": [{"id": "r", "runnable": "job", "args": {"days": "{{ n }}"}, "defaults": {"n": 1}}]},
    {"rota": WHOLE["rota"]},
]
ODD = [*(value for value in ODD_VALUES if value not in (None, [None])), float("inf"), 2**64, datetime.date.max]


def there_and_back(context, text):
    """What importing the export of this text would change."""

    def imported(toml):
        return importer.load(context, tables.read(toml), "UTC")

    try:
        first = imported(text)
    except BadInput as refusal:
        assert refusal.code.startswith(("rulebook.", "json.")) and len(refusal.message) < 5_000
        assert refusal.message.replace("\n", "").isprintable()
        return
    assert {change.action for change in imported(text).changes} <= {"keep"}
    exported = exporter.export(context)
    again = imported(exported.toml)
    assert {change.action for change in again.changes} <= {"keep"}
    assert len(again.triggers) == len(first.triggers) and not exported.warnings


async def rehearse(rig, text):
    def work(context, text):
        context.tx.rehearse(lambda: there_and_back(context, text))

    declare(rig)
    await rig.act(work, text)


@seeded(100)
@given(st.sampled_from(BOOKS).flatmap(lambda book: altered(book, ODD)))
async def test_an_altered_table_is_refused_or_survives_an_export(rig, book):
    await rehearse(rig, tomli_w.dumps(book))


@seeded(30)
@given(retyped(list(map(tomli_w.dumps, BOOKS)), edits=1))
async def test_a_mistyped_file_is_refused_or_survives_an_export(rig, text):
    await rehearse(rig, text)


async def test_line_ends_and_a_byte_order_mark_change_nothing(rig):
    declare(rig)
    plain = await load(rig, SAMPLE, dry_run=True)
    for text in ("\ufeff" + SAMPLE, SAMPLE.replace("\n", "\r\n"), SAMPLE.rstrip(), SAMPLE.replace(" = ", "\t=")):
        assert await load(rig, text, dry_run=True) == plain
