"""A launchd agent. Pure."""

import plistlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from tickwell.admin.service.plan import RESTART_S, STOP_S, Plan


@dataclass(frozen=True)
class Launchd:
    name: str
    library: Path
    uid: int

    @property
    def label(self) -> str:
        return f"local.{self.name}"

    @property
    def file(self) -> Path:
        return self.library / "LaunchAgents" / f"{self.label}.plist"

    @property
    def links(self) -> list[Path]:
        return []

    def render(self, plan: Plan) -> str:
        agent = {
            "Label": self.label,
            "ProgramArguments": plan.command,
            "EnvironmentVariables": plan.environment,
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": RESTART_S,
            "ExitTimeOut": STOP_S,
            "ProcessType": "Interactive",  # Any other kind is throttled, which would make reminders late.
            "Umask": 0o077,
            "StandardErrorPath": str(self.library / "Logs" / f"{self.name}.log"),
        }
        return plistlib.dumps(agent).decode()

    def comment(self, text: str) -> str:
        return f"<!-- {text} -->\n"

    def starting(self, replaced: bool) -> list[str]:
        start = f"launchctl bootstrap gui/{self.uid} {shlex.quote(str(self.file))}"
        return [*self.stopping(), start] if replaced else [start]

    def stopping(self) -> list[str]:
        return [f"launchctl bootout gui/{self.uid}/{self.label}"]
