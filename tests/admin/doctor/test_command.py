"""`tickwell doctor`, on a device that runs, is stopped, or was never made."""

import json
import signal
import time

import pytest
from click.testing import CliRunner

from tests.support.served import tickwell
from tickwell.admin.doctor import runner
from tickwell.cli import doctor
from tickwell.home import Home
from tickwell.keys import keyfile
from tickwell_spaces.keys import DeviceKey


def files(home):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in home.iterdir()}


def test_a_running_device_passes_and_a_stopped_one_is_checked_without_a_change(served):
    assert served.run_cli("backup", served.home.with_name("backup"), "--new-phrase").returncode == 0
    done = served.run_cli("doctor")
    statuses = {name: status for status, name, *_ in map(str.split, done.stdout.splitlines())}
    assert done.returncode == 0 and statuses["keys.recovery"] == statuses["disk.write"] == "ok"
    assert {name.split(".")[0] for name in statuses} == {
        "device",
        "keys",
        "clock",
        "disk",
        "sandbox",
        "scheduler",
        "peers",
        "owners",
    }

    served.stop()
    before, done = files(served.home), served.run_cli("doctor", "--json")
    report = json.loads(done.stdout)
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    assert (done.returncode, report["ok"]) == (1, False)
    assert [name for name, status in statuses.items() if status == "failed"] == ["device"]
    assert {statuses[name] for name in ("keys.recovery", "clock.time", "disk.integrity", "sandbox.guest")} == {"ok"}
    assert files(served.home) == before


def test_a_device_that_stands_still_is_reported_rather_than_waited_for(served, monkeypatch):
    monkeypatch.setattr(doctor, "_ANSWER_S", 0.05)
    served.process.send_signal(signal.SIGSTOP)
    done = CliRunner().invoke(doctor.doctor, ["--json", "--home", str(served.home)])
    first, *rest = json.loads(done.stdout)["checks"]
    assert done.exit_code == 1 and first["status"] == "failed" and "does not answer" in first["message"]
    assert [check["status"] for check in rest if check["name"] == "disk.integrity"] == ["warning"]


def test_no_home_is_created_and_its_path_stays_text(tmp_path):
    done = tickwell("doctor", home=tmp_path / "no\x1b[2J\nhome")
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (1, "", [])
    assert "holds no device yet" in done.stdout and "\x1b" not in done.stdout
    assert {line.split()[0] for line in done.stdout.splitlines()} <= {"ok", "warning", "failed"}


@pytest.mark.parametrize(
    ("key", "name", "status", "words"),
    [
        ('{"protection": "none"}', "keys.file", "failed", "not a device key"),
        (None, "disk.integrity", "failed", "does not open with this device key"),
        (
            '{"protection": "keyring", "peerId": "", "entry": "", "backend": ""}',
            "disk.integrity",
            "warning",
            "protected",
        ),
    ],
)
def test_a_key_that_is_damaged_foreign_or_locked_away_is_named_and_never_asked_for(tmp_path, key, name, status, words):
    home = Home(tmp_path)
    home.database.write_bytes(b"another key's" * 1_000)
    keyfile.create(home, DeviceKey.generate())
    if key:
        home.key_file.write_text(key)
    [check] = [each for each in runner.of_machine(home) + runner.stopped(home, time.time()) if each.name == name]
    assert check.status == status and words in check.message
