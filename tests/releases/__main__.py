"""Write the present version's folder."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import tickwell
from tests.releases import keeping, names

folder = Path(__file__).with_name(tickwell.__version__)
shutil.rmtree(folder, ignore_errors=True)
with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(keeping.keep(Path(scratch), folder))
    (folder / "names.txt").write_text("".join(f"{name}\n" for name in asyncio.run(names.public(Path(scratch)))))
print(f"Wrote {folder.name}: {sum(file.stat().st_size for file in folder.rglob('*')) // 1000} kB.")
