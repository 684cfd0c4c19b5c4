"""A mixed load over HTTP, with a record of what was asked and what was acknowledged.

Each device has one user, whose choices follow from the seed. Where a fault falls among them is up to the machine.
"""

import itertools
import random
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.waiting import PATIENCE_S, wait_for

_SAY = 'def say(a, text):\n    use("any@v1").chat_send(a["space"], a["chatId"], {"text": text})\n'
PROGRAMS = {
    "nap@v1": _SAY + 'def main(a):\n    say(a, a["text"])\n    sleep(0.5)\n    say(a, a["text"] + " woke")',
    "hear@v1": _SAY + 'def main(a):\n    say(a, a["event"]["name"] + " " + a["text"])',
    "pay@v1": """
def parse_intent(payload):
    return payload

def acquire(intent, ctx):
    return http.post(intent["url"], json={}).status

def commit(outcome, tx):
    tx.append("paid", outcome)
""",
}


class Shop(ThreadingHTTPServer):
    """Where durable work pays. `keys` has the idempotency keys that each piece has used."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Till)
        self.keys, self.address = defaultdict(set), f"127.0.0.1:{self.server_port}"

    def handle_error(self, request, client_address):
        """A payer that is killed breaks its connection."""


class _Till(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.keys[self.path[1:]].add(self.headers["Idempotency-Key"])
        time.sleep(0.05)  # So that some kills fall inside the call.
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class User:
    """A request is named `KIND-USER-NUMBER`. One that is asked and not acknowledged may or may not have happened."""

    KINDS = ("note", "edit", "delete", "once", "snooze", "nap", "ping", "work")

    def __init__(self, number, devices, shop, seed):
        self.number, self.asked, self.acknowledged, self.deleted = number, set(), set(), {}
        self._device, self._peers, self._shop = devices[number], [device.peer for device in devices], shop
        self._random, self._notes = random.Random(f"{seed} {number}"), []

    def act_until(self, stop, rate):
        headers = {"Authorization": f"Bearer {self._device.token}"}
        with httpx.Client(base_url=self._device.url, headers=headers, timeout=PATIENCE_S, trust_env=False) as http:
            self._http = http
            for count in itertools.count():
                if stop.wait(self._random.expovariate(rate)):
                    return
                kind = self._random.choice(self.KINDS)
                self.asked.add(name := f"{kind}-{self.number}-{count}")
                try:
                    getattr(self, kind)(name)
                except httpx.TransportError:
                    continue
                self.acknowledged.add(name)

    def note(self, name):
        self._upsert("notes", name, {"text": name * self._random.randrange(1, 100)})
        self._notes.append(name)

    def edit(self, name):
        """Every user edits one record: a field of its own, and one that they contend for."""
        self._upsert("notes", "shared", {f"by{self.number}": int(name.split("-")[2]), "last": name})

    def delete(self, name):
        if len(self._notes) > 3:
            self.deleted[name] = note = self._notes.pop(self._random.randrange(len(self._notes)))
            self._post("delete-records", {"objectId": self._device.anchor, "dataset": "notes", "recordIds": [note]})

    def once(self, name, **fields):
        at, owner = time.time() + self._random.uniform(0, 2), self._random.choice(self._peers)
        self._upsert("agent_triggers", name, self._device.reminder(name, at, owner=owner) | fields)

    def snooze(self, name):
        self.once(name, spec={"at": time.time() + 86_400})
        self._upsert("agent_triggers", name, {"spec": {"at": time.time()}})

    def nap(self, name):
        self.once(name, program="nap@v1")

    def ping(self, name):
        self._upsert("pings", name, {"name": name})

    def work(self, name):
        intent, grants = {"url": f"http://{self._shop.address}/{name}"}, [f"http:{self._shop.address}"]
        self._post("work", {"program": "pay@v1", "intent": intent, "key": name, "grants": grants, "attempts": 10})

    def _upsert(self, dataset, name, fields):
        body = {"objectId": self._device.anchor, "dataset": dataset, "records": [{"id": name, "fields": fields}]}
        assert self._post("upsert", body)["rejections"] == []

    def _post(self, route, body):
        reply = self._http.post(f"{self._device.base}/{route}", json=body)
        assert reply.is_success, reply.text
        return reply.json()


class Load:
    def __init__(self, devices, seed):
        """Each device gets an interval, and an event trigger that hears every ping."""
        self.shop, first = Shop(), devices[0]
        self.users = [User(number, devices, self.shop, seed) for number in range(len(devices))]
        for name, source in PROGRAMS.items():
            first.call("PUT", f"{first.base}/programs/{name}", {"source": source})
        pings = {"kind": "event", "spec": {"dataset": "pings", "objectId": first.anchor}, "program": "hear@v1"}
        for number, device in enumerate(devices):
            tick = first.reminder(f"tick{number}", 0, owner=device.peer, kind="cron", spec={"every_s": 1})
            ear = first.reminder(f"ear{number}", 0, owner=device.peer) | pings
            first.upsert({f"tick{number}": tick, f"ear{number}": ear})
        wait_for(lambda: all(len(device.query("agent_triggers")) == 2 * len(devices) for device in devices))

    @property
    def asked(self):
        return set().union(*(user.asked for user in self.users))

    @property
    def acknowledged(self):
        return set().union(*(user.acknowledged for user in self.users))

    @contextmanager
    def shop_open(self):
        with self.shop, ThreadPoolExecutor() as threads:
            threads.submit(self.shop.serve_forever, 0.05)
            try:
                yield
            finally:
                self.shop.shutdown()

    @contextmanager
    def running(self, rate):
        """`rate` is each user's requests a second."""
        stop = threading.Event()
        with ThreadPoolExecutor(len(self.users)) as threads:
            acting = [threads.submit(user.act_until, stop, rate) for user in self.users]
            try:
                yield
            finally:
                stop.set()
        for user in acting:
            user.result()
