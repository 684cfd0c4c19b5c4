"""Notice commits that a damaged write-ahead log has lost.

After a crash SQLite keeps the log up to its first bad frame and says nothing, since a torn last commit looks the same.
But each commit was on disk before the next began. So if two lie past that frame, the first of them had been whole.
The format is at https://sqlite.org/fileformat2.html#walformat.
"""

import struct
from pathlib import Path

from tickwell_spaces.connection import PAGE_BYTES, Sql

_HEADER = struct.Struct(">16xII8x")
_FRAME = struct.Struct(f">4xIII8x{PAGE_BYTES}x")


def dropped_commits(sql: Sql, database: Path) -> int:
    """Ask before the first write. Damage in the very last commit counts as none."""
    if (kept := sql.execute("PRAGMA wal_checkpoint(NOOP)").fetchone()[1]) < 0:
        return 0
    commits = 0
    with database.with_name(f"{database.name}-wal").open("rb") as file:
        if len(header := file.read(_HEADER.size)) < _HEADER.size:
            return 0
        salts = _HEADER.unpack(header)
        file.seek(kept * _FRAME.size, 1)
        while len(frame := file.read(_FRAME.size)) == _FRAME.size:
            is_commit, *its_salts = _FRAME.unpack(frame)
            # Frames of an earlier log differ in both salts. One of the header's may be what is damaged.
            commits += bool(is_commit) and (its_salts[0] == salts[0] or its_salts[1] == salts[1])
    return commits if commits > 1 else 0
