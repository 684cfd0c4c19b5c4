"""Runs, journals and module sources on disk. These tables stay on the device; `receipts` writes what syncs."""

from collections.abc import Sequence

import msgpack

from tickwell.records.trigger import Occurrence
from tickwell.runs.run import Order, Result, Run
from tickwell.runs.states import STATES, Status
from tickwell.sandbox.program import Program
from tickwell.sandbox.protocol import Budget, Entry
from tickwell_spaces.connection import Sql

MIGRATIONS = [
    [
        # `ordered` and `result` are msgpack arrays of an Order and a Result. New fields go last, with a default.
        """CREATE TABLE runs (
            run INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, status TEXT NOT NULL,
            started_at REAL NOT NULL, wake_at REAL, duration_ms REAL NOT NULL,
            ordered BLOB NOT NULL, plan BLOB NOT NULL, result BLOB NOT NULL)""",
        "CREATE INDEX runs_running ON runs (run) WHERE status = 'running'",
        "CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL",
        """CREATE TABLE journal (
            run INTEGER NOT NULL, position INTEGER NOT NULL,
            effect TEXT NOT NULL, input TEXT NOT NULL, ok INTEGER NOT NULL, output TEXT NOT NULL, target TEXT,
            PRIMARY KEY (run, position)) WITHOUT ROWID""",
        "CREATE TABLE sources (digest TEXT PRIMARY KEY, text TEXT NOT NULL)",
    ],
]


def insert(sql: Sql, run: Run) -> None:
    ordered, result = msgpack.packb(run.order), msgpack.packb(run.result)
    row = (run.id, run.status, run.started_at, run.wake_at, run.duration_ms, ordered, run.program.plan, result)
    run.row = sql.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0


def move(sql: Sql, run: Run, old: Status) -> None:
    """Store a change of state, which the table of states must allow."""
    assert run.status in STATES[old].leads_to
    moved = sql.execute(
        "UPDATE runs SET status = ?, wake_at = ?, duration_ms = ?, result = ? WHERE run = ? AND status = ?",
        (run.status, run.wake_at, run.duration_ms, msgpack.packb(run.result), run.row, old),
    )
    assert moved.rowcount == 1


def append(sql: Sql, run: Run, position: int, entries: Sequence[Entry], targets: dict[int, str]) -> None:
    rows = [(run.row, at, *entry, targets.get(at)) for at, entry in enumerate(entries, position)]
    sql.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def keep_sources(sql: Sql, program: Program) -> None:
    sql.executemany(
        "INSERT OR IGNORE INTO sources VALUES (?, ?)", [(s.digest, s.text) for s in program.sources.values()]
    )


def replace_program(sql: Sql, run: Run, program: Program) -> None:
    sql.execute("UPDATE runs SET plan = ? WHERE run = ?", (program.plan, run.row))


def forget(sql: Sql, run_id: str) -> None:
    """Remove a run that has ended, and its journal."""
    statement = "DELETE FROM runs WHERE id = ? AND status != 'running' AND wake_at IS NULL RETURNING run"
    sql.executemany("DELETE FROM journal WHERE run = ?", sql.execute(statement, (run_id,)).fetchall())


def exists(sql: Sql, run_id: str) -> bool:
    return sql.execute("SELECT 1 FROM runs WHERE id = ?", (run_id,)).fetchone() is not None


def running(sql: Sql) -> list[str]:
    return [run_id for (run_id,) in sql.execute("SELECT id FROM runs WHERE status = 'running' ORDER BY run")]


def waking(sql: Sql, now: float, count: int) -> list[str]:
    found = sql.execute("SELECT id FROM runs WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", (now, count))
    return [run_id for (run_id,) in found]


def next_wake(sql: Sql) -> float | None:
    earliest: float | None = sql.execute("SELECT min(wake_at) FROM runs WHERE wake_at IS NOT NULL").fetchone()[0]
    return earliest


def load(sql: Sql, run_id: str) -> Run | None:
    if not (found := sql.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()):
        return None
    row, _, status, started_at, wake_at, duration_ms, ordered, plan, result = found
    order = Order(*msgpack.unpackb(ordered, use_list=False))
    order = order._replace(budget=Budget(*order.budget), occurrence=order.occurrence and Occurrence(*order.occurrence))
    statement = "SELECT text FROM sources WHERE digest = ?"
    texts = {digest: sql.execute(statement, (digest,)).fetchone()[0] for digest in Program.digests(plan)}
    program = Program.from_plan(plan, texts)
    run = Run(
        run_id, order, program, started_at, status, wake_at, duration_ms, Result(*msgpack.unpackb(result)), row=row
    )
    statement = "SELECT position, effect, input, ok, output, target FROM journal WHERE run = ? ORDER BY position"
    for position, effect, payload, ok, output, target in sql.execute(statement, (row,)):
        run.journal.append(Entry(effect, payload, bool(ok), output))
        if target is not None:
            run.targets[position] = target
    return run
