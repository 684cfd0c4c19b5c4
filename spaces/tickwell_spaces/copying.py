"""Copy a database under another key. Rows go from one encrypted file to the other through SQLite's page cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tickwell_spaces.connection import Sql, SqlError
from tickwell_spaces.errors import Unavailable


@contextmanager
def copy(sql: Sql, path: Path, key: bytes, abandoned: Callable[[], bool]) -> Iterator[None]:
    """As the block ends, copy the commit that it saw. That only reads the original, so its writer carries on.

    Afterwards the caller closes the connection and, if this failed, removes the file.
    """
    path.touch(mode=0o600, exist_ok=False)
    sql.set_progress_handler(abandoned, 20_000)
    try:
        sql.execute("ATTACH DATABASE ? AS copy KEY ?", (str(path), f"x'{key.hex()}'"))
        sql.execute("PRAGMA copy.auto_vacuum = INCREMENTAL")
        sql.executescript("PRAGMA copy.journal_mode = OFF; PRAGMA copy.synchronous = FULL; BEGIN")
        yield
        sql.execute("SELECT sqlcipher_export('copy')").fetchall()
        sql.execute("COMMIT")
    except SqlError as error:
        if abandoned():
            raise Unavailable("store.closed", "The device is stopping. Ask again once it is back.") from None
        # sqlcipher_export passes on the text of a failure, and not its code.
        message = f"The database could not be copied ({error}). Check that the home's disk has room for a second copy."
        raise Unavailable("store.copy_failed", message) from None
