"""Run many seeds of the simulation, or one with its history."""

import argparse
import multiprocessing
import sys
import time
from collections import Counter

from tests.simulation.simulate import simulate


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=2_000, help="how many")
    parser.add_argument("--first", type=int, default=0, help="where to begin")
    parser.add_argument("--seed", type=int, help="run only this one, and print its history")
    parser.add_argument("--jobs", type=int, help="processes (default: one for each core)")
    options = parser.parse_args()
    if options.seed is not None:
        outcome = simulate(options.seed)
        print(*outcome.history, f"digest {outcome.digest}", outcome.report if outcome.problems else "passed", sep="\n")
        return bool(outcome.problems)
    began, failed, counts = time.monotonic(), 0, Counter()
    with multiprocessing.Pool(options.jobs) as pool:
        for outcome in pool.imap_unordered(simulate, range(options.first, options.first + options.seeds)):
            counts += outcome.counts
            if outcome.problems:
                failed += 1
                print(outcome.report, flush=True)
    print(f"{options.seeds - failed} of {options.seeds} seeds passed in {time.monotonic() - began:.0f} s")
    print(", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
