"""Reading a reminder from a sentence, beside dateutil's fuzzy parser, which only looks for one date."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from dateutil import parser

from bench.measuring import percentile_ms
from tickwell.times import reader
from tickwell.times.sentences import splitting
from tickwell.times.speaker import Speaker
from tickwell_spaces.errors import BadInput

CASES = Path(__file__).parents[1] / "tests/times/sentences.jsonl"


def sentences() -> Iterator[str]:
    """Each sentence is read once, so no cache of an earlier reading helps."""
    texts = [json.loads(line)["say"] for line in CASES.read_text("utf-8").splitlines()]
    yield f"the first, which compiles the grammar: {_seconds(_read, 'in a minute, warm up') * 1000:.0f} ms"
    _seconds(_read_one_date, "1 May")
    ours, theirs = zip(*((_seconds(_read, text), _seconds(_read_one_date, text)) for text in texts), strict=True)
    p50, p99, peer = percentile_ms([*ours], 50), percentile_ms([*ours], 99), percentile_ms([*theirs], 50)
    yield f"{len(texts)} sentences: {p50:.2f} ms at p50, {p99:.2f} ms at p99"
    yield f"dateutil: {peer:.2f} ms at p50; tickwell takes {p50 / peer:.1f} times as long"


def _read(sentence: str) -> None:
    for when, text, _ in splitting.split(sentence):
        speaker = Speaker(time.time(), "America/New_York", subject=text)
        reader.upcoming(reader.read(when, speaker).value, speaker.now, 1)


def _read_one_date(sentence: str) -> None:
    parser.parse(sentence, fuzzy_with_tokens=True, ignoretz=True)


def _seconds(read: Callable[[str], None], sentence: str) -> float:
    began = time.perf_counter()
    with suppress(BadInput, parser.ParserError):
        read(sentence)
    return time.perf_counter() - began
