"""An HTTP client for the API of the device that runs on a home."""

import http.client
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from tickwell.home import Home
from tickwell_spaces.errors import BadInput, Refusal, excerpt


def segment(text: str) -> str:
    """Returns the text quoted as one segment of a URL's path."""
    return quote(text.strip(), safe="", errors="replace") or "%20"


def _encode_body(body: object) -> bytes | None:
    try:
        return None if body is None else json.dumps(body, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise BadInput("text.invalid", "An argument is not UTF-8 text. Check the terminal's encoding.") from None


class Client:
    """Calls the device's API with the home's token. Raises an error reply as a Refusal."""

    def __init__(self, home: Path | None, space: str | None = None, timeout_s: float | None = None) -> None:
        self.address, self._space, self._timeout_s = Home(home).address(), space, timeout_s

    @cached_property
    def env(self) -> dict[str, str]:
        """The ids of the chosen space, its anchor and its chat, and of this device."""
        found: dict[str, str] = self.call("GET", "/v1/env" + (f"?space={segment(self._space)}" if self._space else ""))
        return found

    def call(self, method: str, path: str, body: object = None) -> Any:
        with self._request(method, path, body) as reply:
            return json.loads(reply.read() or "null")

    def in_space(self, path: str, body: object, method: str = "POST") -> Any:
        """Calls a path under the chosen space."""
        return self.call(method, f"/v1/spaces/{self.env['space']}/{path}", body)

    def query(self, dataset: str, on: str = "anchor", **options: object) -> Any:
        return self.in_space("query", {"objectId": self.env[on], "dataset": dataset, **options})

    def trigger(self, trigger_id: str) -> dict[str, Any]:
        found: list[dict[str, Any]] = self.query("agent_triggers", filter={"id": trigger_id})["records"]
        if not found:
            raise Refusal("trigger.not_found", f"There is no trigger {excerpt(trigger_id)}. See `tickwell list --all`.")
        return found[0]

    def subscribe(self, dataset: str, on: str, **options: object) -> Iterator[list[dict[str, Any]]]:
        """Yields the records that match a query, then each batch of new matches."""
        body = {"objectId": self.env[on], "dataset": dataset, **options}
        with self._request("POST", f"/v1/spaces/{self.env['space']}/query/subscribe", body) as reply:
            event = ""
            for line in reply:
                name, _, value = line.decode().rstrip("\n").partition(": ")
                if name == "event":
                    event = value
                elif (name, event) == ("data", "snapshot"):
                    yield json.loads(value)["records"]
                elif (name, event) == ("data", "changes"):
                    yield [each["doc"] for change in json.loads(value) for each in change["added"]]
        raise Refusal("device.unreachable", "The device ended the stream. Run this again once it is up.")

    def download(self, method: str, path: str) -> Iterator[bytes]:
        """Yields a long reply in pieces. Raises a Refusal if it breaks off."""
        with self._request(method, path, None) as reply:
            while piece := reply.read(1 << 18):
                yield piece

    @contextmanager
    def _request(self, method: str, path: str, body: object) -> Iterator[http.client.HTTPResponse]:
        headers = {"Authorization": f"Bearer {self.address.token}", "Content-Type": "application/json"}
        try:
            host = urlsplit(self.address.url).netloc
            with closing(http.client.HTTPConnection(host, timeout=self._timeout_s)) as connection:
                connection.request(method, path, _encode_body(body), headers)
                reply = connection.getresponse()
                if reply.status >= 400:
                    error = json.loads(reply.read())["error"]
                    raise Refusal(error["code"], error["message"], error.get("details"))
                yield reply
        except (OSError, http.client.HTTPException):
            message = "The device stopped answering. Check that it runs, and whether the command took effect."
            raise Refusal("device.unreachable", message) from None
