import contextlib
import time

import pytest

from tests.support import ntfy
from tests.support.waiting import wait_for


class Phone:
    """The person's end: the topics that `tickwell phone` made, on a real server."""

    def __init__(self, server, device, *flags):
        self.server, self.device = server, device
        self.shown = device.cli("phone", "--server", server.url, *flags)
        self.topic, self.chat_topic = self.shown["topic"], self.shown["chatTopic"]

    def notices(self, title=None):
        return [each for each in self.server.notices(self.topic) if title in (None, each.get("title"))]

    def notice(self, title=None, number=1):
        return wait_for(lambda: self.notices(title)[number - 1 : number], every_s=0.05)[0]

    def on_screen(self):
        return [each.get("title") for each in self.server.on_screen(self.topic)]

    def held(self):
        return sorted((each["time"], each["message"]) for each in self.server.held(self.topic))

    def ask(self, text):
        """Writes to bao, and gives its answer. Whatever was posted before has been dealt with by then."""
        before = len(self.server.notices(self.chat_topic))
        self.server.post(self.chat_topic, text)
        return wait_for(lambda: self.server.notices(self.chat_topic)[before + 1 :], every_s=0.05)[0]["message"]

    def ring(self, text, **fields):
        """Sets a reminder that is due, and gives its notice."""
        self.device.upsert({text: self.device.reminder(text, time.time(), **fields)})
        self.device.settled(text)
        return self.notice(text)


@pytest.fixture
def make_server(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with contextlib.ExitStack() as stack:

        def make(**config):
            server = ntfy.Server(tmp_path_factory.mktemp("ntfy"), **config)
            stack.callback(server.close)
            return server.start()

        yield make


@pytest.fixture
def server(make_server):
    return make_server()


@pytest.fixture
def make_phone():
    return Phone


@pytest.fixture
def phone(server, served):
    return Phone(server, served)
