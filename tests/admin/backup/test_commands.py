"""`backup`, `restore` and `export`, as a person runs them."""

import json
import re
import resource
import socket
import subprocess
import threading

import pytest

from tests.support.served import COMMAND, refusal, tickwell
from tests.support.waiting import PATIENCE_S
from tickwell.admin.backup import archive, phrase
from tickwell.home import Address, Home

SECRET = "zanzibar-quokka"


def recovery_keys(served):
    return served.call("GET", "/v1/devices")["recoveryKeys"]


def test_a_backup_comes_back_as_a_new_device(served, make_served, tmp_path):
    served.upsert({"note": {"text": SECRET}}, dataset="notes")
    file = tmp_path / "home.backup"
    words = served.run_cli("backup", file, "--new-phrase").stdout
    again = served.cli("backup", file)
    assert again == {"file": str(file), "bytes": file.stat().st_size, "recoveryKeys": [phrase.read(words).peer_id]}
    assert file.stat().st_mode & 0o777 == 0o600 and SECRET.encode() not in file.read_bytes()
    assert list(served.home.glob(".*")) == list(tmp_path.glob(".*")) == []
    served.stop()

    new = make_served("--sync-listen", "127.0.0.1:0")
    assert "$TICKWELL_PHRASE" in new.run_cli("restore", file, stdin="").stderr
    restored = new.run_cli("restore", file, "--name", "spare", stdin=words)
    assert restored.returncode == 0 and "retires" in restored.stderr and served.peer[:8] in restored.stdout
    assert new.start().query("notes") == [{"id": "note", "text": SECRET}]
    assert new.peer != served.peer and new.token != served.token

    options = {"home": tmp_path / "third", "env": {"TICKWELL_PHRASE": words}}
    assert json.loads(tickwell("restore", file, "--json", **options).stdout)["replaces"] == served.peer


def test_a_phrase_counts_only_once_somebody_has_seen_it(served, terminal, tmp_path):
    file = tmp_path / "home.backup"
    assert "--new-phrase" in served.run_cli("backup", file).stderr
    command = [*COMMAND, "backup", file, "--new-phrase", "--home", served.home]
    assert subprocess.run(command, stdout=subprocess.DEVNULL, timeout=PATIENCE_S).returncode == 1
    careless = terminal("backup", file, "--home", served.home)
    careless.expect("type word")
    careless.type("no\nno\nno")
    assert (careless.wait(), recovery_keys(served), file.exists()) == (1, [], False)

    careful = terminal("backup", file, "--home", served.home)
    place = int(careful.expect(r"type word (\d+):")[1])
    grid = "\n".join(re.findall(r"(?m)^ +\d\. .*\w", careful.screen))
    careful.type(phrase.words(grid)[place - 1])
    assert (careful.wait(), recovery_keys(served)) == (0, [phrase.read(grid).peer_id])

    restoring = terminal("restore", file, "--home", tmp_path / "restored")
    restoring.expect("(?s)retires.*Type the 24 words")
    restoring.type(grid)
    restoring.expect("Restored")


def test_only_a_file_of_the_same_kind_is_replaced(served, tmp_path):
    (thesis := tmp_path / "thesis.txt").write_text("years of work")
    (folder := tmp_path / "folder").mkdir()
    assert "exists, and is not a backup" in refusal(served, "backup", thesis)
    assert "not a regular file" in refusal(served, "backup", folder)
    assert "not a folder that you can write to" in refusal(served, "backup", tmp_path / "absent/file")
    assert "Give the name of a file" in refusal(served, "backup", "-")
    assert thesis.read_text() == "years of work"


def test_a_download_that_breaks_off_leaves_the_last_file_as_it_was(tmp_path):
    def answer(listener):
        with listener.accept()[0] as caller, listener:
            caller.recv(65_536)
            caller.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n{}\n\r\n")

    (file := tmp_path / "export.jsonl").write_text(before := '{"type":"export","version":1}\n')
    with socket.create_server(("127.0.0.1", 0)) as listener, (home := Home(tmp_path / "home")).locked():
        home.announce(Address(f"http://127.0.0.1:{listener.getsockname()[1]}", "token", "agent token"))
        threading.Thread(target=answer, args=[listener], daemon=True).start()
        assert "stopped answering" in tickwell("export", file, home=home.path).stderr
    assert (file.read_text(), list(tmp_path.glob(".*"))) == (before, [])


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit another process")
def test_a_disk_with_no_room_for_the_copy_is_named_and_the_device_carries_on(served, tmp_path):
    served.call("POST", "/v1/backup/keys", {"publicKey": phrase.read("abandon " * 23 + "art").public.hex()})
    before = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (8192, before[1]))
    refused = served.http.post("/v1/backup")
    assert refused.status_code == 503 and "room for a second copy" in refused.text
    assert list(served.home.glob(".*")) == []
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, before)
    assert served.http.post("/v1/backup").content.startswith(archive.MAGIC)


def test_an_export_has_every_live_record_as_queries_show_it_and_nothing_of_the_account(served, tmp_path):
    served.upsert({f"n{number:03}": {"text": "é\n" * 500, "unset": None} for number in range(300)}, dataset="notes")
    deletion = {"objectId": served.anchor, "dataset": "notes", "recordIds": ["n007"]}
    served.call("POST", f"{served.base}/delete-records", deletion)
    served.call("PUT", f"{served.base}/programs/hello@v1", {"source": "def main(args): pass"})
    served.upsert({"pill": served.reminder("pill", 0)})
    served.settled("pill")
    served.call("POST", "/v1/spaces", {"name": "Work"})
    served.call("POST", "/v1/backup/keys", {"publicKey": phrase.read("abandon " * 23 + "art").public.hex()})

    assert served.run_cli("export", file := tmp_path / "export.jsonl").returncode == 0
    lines = [json.loads(line) for line in served.run_cli("export").stdout.splitlines()]
    assert [json.loads(line) for line in file.read_bytes().splitlines()][1:] == lines[1:]
    assert file.stat().st_mode & 0o777 == 0o600
    assert [line["name"] for line in lines if line["type"] == "space"] == ["Personal", "Work"]
    assert {served.anchor, served.chat} <= {line["objectId"] for line in lines if line["type"] == "object"}

    exported = {}
    for line in (line for line in lines if line["type"] == "record"):
        exported.setdefault(line["dataset"], []).append({"id": line["id"], **line["fields"]})
    names = ["agent_trigger_runs", "agent_triggers", "chat_messages", "notes", "programs"]
    assert len(exported.pop("agent_audit")) >= len(served.query("agent_audit")) > 0
    assert exported == {name: served.query(name) for name in names}
    assert len(exported["notes"]) == 299 and exported["programs"][0]["source"] == "def main(args): pass"
