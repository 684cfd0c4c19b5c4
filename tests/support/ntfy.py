"""A real ntfy server on loopback, and what a phone would do with it. $NTFY names a program that is not on the PATH."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.ports import Port
from tests.support.waiting import PATIENCE_S, wait_for

_BESIDE_THE_TESTS = Path(sys.prefix, "ntfy", "bin")


def program():
    search = os.pathsep.join([os.environ.get("PATH", ""), str(_BESIDE_THE_TESTS)])
    if not (found := shutil.which(os.environ.get("NTFY", "ntfy"), path=search)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the ntfy server is not installed")
    return found


class Server:
    def __init__(self, folder, **config):
        self._port, self._process, self.folder = Port(), None, folder
        self.url = f"http://127.0.0.1:{self._port.number}"
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE_S)
        usual = {
            "listen-http": self.url.removeprefix("http://"),
            "base-url": self.url,
            "cache-file": folder / "cache.db",
        }
        usual |= {"attachment-cache-dir": folder / "files", "visitor-request-limit-exempt-hosts": "127.0.0.1"}
        given = usual | {name.replace("_", "-"): value for name, value in config.items()}
        (folder / "ntfy.yml").write_text("".join(f'{name}: "{value}"\n' for name, value in given.items()))

    def start(self):
        """Also after `kill`, on the same port and files."""
        with (self.folder / "log").open("ab") as log:
            command = [program(), "serve", "--config", self.folder / "ntfy.yml"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_for(self._listens)
        return self

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def stall(self):
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def close(self):
        self.kill()
        self._http.close()
        self._port.close()

    def add_user(self):
        """Gives a token that may use every topic, and uses it from now on."""

        def run(command, *args):
            env, config = os.environ | {"NTFY_PASSWORD": "secret"}, ["--config", self.folder / "ntfy.yml"]
            done = subprocess.run(
                [program(), command, *config, *args], env=env, capture_output=True, text=True, check=True
            )
            return done.stdout + done.stderr

        run("user", "add", "--role=admin", "me")
        token = next(word for word in run("token", "add", "me").split() if word.startswith("tk_"))
        self._http.headers["Authorization"] = f"Bearer {token}"
        return token

    def events(self, topic, scheduled=False):
        reply = self._http.get(f"/{topic}/json", params={"poll": 1, "scheduled": int(scheduled)}).raise_for_status()
        return [httpx.Response(200, content=line).json() for line in reply.content.splitlines()]

    def notices(self, topic):
        """All that has been sent, whether or not it was withdrawn since."""
        return [each for each in self.events(topic) if each["event"] == "message"]

    def on_screen(self, topic):
        shown = {each.get("sequence_id", each["id"]): each for each in self.events(topic)}
        return [each for each in shown.values() if each["event"] == "message"]

    def held(self, topic):
        """What is still to be sent."""
        every, sent = self.events(topic, scheduled=True), self.events(topic)
        return [each for each in every if each not in sent]

    def post(self, topic, text):
        self._http.post(f"/{topic}", content=text).raise_for_status()

    def tap(self, notice, label):
        """Does what the app does: it sends the action's request, with no login of its own."""
        action = next(each for each in notice["actions"] if each["label"] == label)
        assert action["action"] == "http" and action["url"].startswith(f"{self.url}/")
        terms = {"content": action["body"], "headers": action.get("headers"), "trust_env": False}
        httpx.request(action["method"], action["url"], timeout=PATIENCE_S, **terms).raise_for_status()

    def _listens(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        try:
            return self._http.get("/v1/health").is_success
        except httpx.TransportError:
            return False
