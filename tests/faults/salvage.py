"""A home with some of everything, and ways to damage it and to read what it holds."""

import shutil

from tests.faults.test_damage import flip
from tickwell.admin.backup import salvaging
from tickwell.admin.doctor import disk
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell.operations import work
from tickwell_spaces import pages, rows
from tickwell_spaces.connection import PAGE_BYTES

NAP = """def main(args):
    for _ in range(12):
        use("any@v1").query(args["space"], args["anchor"], "notes", limit=1)
    use("remind@v1").main(args | {"text": "dozing"})
    sleep(3000)
    use("remind@v1").main(args | {"text": "woken"})
"""
JOB = """def parse_intent(payload):
    return payload
def acquire(intent, ctx):
    return 1
def commit(outcome, tx):
    tx.append("done", outcome)
"""


async def stock(rig):
    """`pending` is due in an hour, when `nap` has woken too."""
    await rig.upsert({f"n{i}": {"text": f"{i} " * 100} for i in range(40)} | {"long": {"text": "x" * 10_000}}, "notes")
    await rig.upsert({"gone": {"text": "forgotten " * 1_000}}, "notes")
    await rig.delete("gone", dataset="notes")
    await rig.deploy("nap@v1", NAP)
    await rig.deploy("job@v1", JOB)
    nap = rig.reminder("", 0, program="nap@v1", owner=rig.peer)
    nap["args"]["anchor"] = rig.anchor
    times = {"spent": 0, "pending": 3_600, "cancelled": 3_600}
    await rig.upsert({name: rig.reminder(name, after, owner=rig.peer) for name, after in times.items()} | {"nap": nap})
    await rig.delete("cancelled")
    await rig.enqueue(work.Enqueue(program="job@v1", intent={}))
    await rig.ask("what is set?")
    await rig.settle()


def records(home):
    """Every record and tombstone, with its stamps and hidden fields, by (space, object, dataset, id)."""
    statement = "SELECT space, object, name, id, deleted, doc, state FROM records JOIN datasets USING (dataset)"
    with disk.frozen(home.database, keyfile.load_or_create(home).database) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return {row[:4]: rows.decode(*row[3:]) for row in sql.execute(statement)}


def own_tables(home):
    """The rows of each table that is neither records nor the state of sync."""
    statement = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('records', 'writers', 'peers')"
    with disk.frozen(home.database, keyfile.load_or_create(home).database) as sql:
        return {name: set(sql.execute(f"SELECT * FROM {name}")) for (name,) in sql.execute(statement).fetchall()}


def root_page(home, table):
    with disk.frozen(home.database, keyfile.load_or_create(home).database) as sql:
        return sql.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", (table,)).fetchone()[0]


def page_with(home, text):
    with home.database.open("rb") as file:
        found = pages.Pages(file, None, keyfile.load_or_create(home).database)
        return next(number for number in range(1, found.count + 1) if text in found.read(number))


def page_count(home):
    return home.database.stat().st_size // PAGE_BYTES


def wipe(path, offset, size=PAGE_BYTES):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(size))


def wiping(*numbers):
    """All but the file's salt."""

    def damage(home):
        for page in numbers:
            wipe(home.database, (page - 1) * PAGE_BYTES + 16 * (page == 1), PAGE_BYTES - 16 * (page == 1))

    return damage


def flipping(*places):
    return lambda home: [flip(home.database, offset, bit) for offset, bit in places]


async def salvaged(home, folder, damage, clock):
    """Damage a copy of the home, and salvage that. Gives the new home and the report."""
    shutil.rmtree(folder, ignore_errors=True)
    damage(damaged := Home(shutil.copytree(home.path, folder / "damaged")))
    return (new := Home(folder / "new")), await salvaging.salvage(damaged, new, clock)


def named(report):
    return {(each.space or "", each.object_id or "", each.dataset, each.id) for each in report.lost}
