"""The long fault runs, on three real devices."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from tests.faults import kills, pool, soak


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("run", choices=["kills", "soak"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=10, help="of the soak")
    parser.add_argument("--rate", type=float, default=3, help="requests a second, to each device")
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="tickwell-faults-"))
    print(f"{options.run}, seed {options.seed}. The homes and logs are in {folder}, and stay if it fails.", flush=True)
    with pool.paired(folder, 3, pool.AFRESH if options.run == "kills" else soak.PROBED) as devices:
        if options.run == "kills":
            problems, figures = kills.run(devices, options.seed, options.kills, options.rate, pause_s=1)
        else:
            problems, figures = soak.run(devices, options.seed, 60 * options.minutes, options.rate)
    print(*(f"{name}: {value}" for name, value in figures.items()), *problems[:50], sep="\n")
    print(f"{len(problems)} problems")
    if not problems:
        shutil.rmtree(folder)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
