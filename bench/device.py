"""A tickwell device as users run it: `tickwell serve`, with its sandbox, encryption and full fsync."""

from datetime import datetime
from pathlib import Path

from tests.support.served import Served

BATCH = 1_000


class Tickwell:
    name = "tickwell"

    def __init__(self, folder: Path) -> None:
        self.served = Served(folder / "home").start()
        self.process = self.served.process

    def add(self, jobs: list[tuple[int, float]]) -> None:
        for start in range(0, len(jobs), BATCH):
            batch = jobs[start : start + BATCH]
            self.served.upsert({f"r{i}": self.served.reminder(f"stand up and stretch {i}", due) for i, due in batch})

    def delivered(self) -> int:
        body = {"objectId": self.served.chat, "dataset": "chat_messages", "limit": 0, "includeTotal": True}
        return int(self.served.call("POST", f"{self.served.base}/query", body)["total"])

    def deliveries(self) -> list[tuple[int, float]]:
        return [
            (int(message["text"].split()[-1]), datetime.fromisoformat(message["createdAt"]["$date"]).timestamp())
            for message in self.served.query("chat_messages")
        ]

    def close(self) -> None:
        self.served.stop()
