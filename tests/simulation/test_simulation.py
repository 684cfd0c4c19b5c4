import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.simulate import simulate


@pytest.mark.parametrize("seed", [*range(5), *range(10, 20)])  # Each weather, with each kind of link.
def test_devices_keep_their_promises(seed):
    outcome = simulate(seed)
    assert not outcome.problems, outcome.report
    assert outcome.counts["occurrences"]


def test_a_seed_gives_one_history_in_any_process():
    command, seed = [sys.executable, "-m", "tests.simulation", "--seed"], 3
    env = os.environ | {"PYTHONHASHSEED": "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"}
    elsewhere = subprocess.run([*command, str(seed)], cwd=Path(__file__).parents[2], env=env, capture_output=True)
    here = simulate(seed)
    assert elsewhere.stdout.decode().splitlines() == [*here.history, f"digest {here.digest}", "passed"]
    assert simulate(seed).digest == here.digest
