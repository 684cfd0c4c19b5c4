"""A systemd user unit. Pure.

systemd expands `%` in every setting and `$` in a command's arguments, even inside quotes. Each is written twice.
"""

from dataclasses import dataclass
from pathlib import Path

from tickwell.admin.service.plan import RESTART_S, STOP_S, Plan

_UNIT = """\
[Unit]
Description=tickwell device
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{environment}Restart=on-failure
RestartSec={restart_s}
TimeoutStopSec={stop_s}
# The device stops its own workers. A signal that reached them first could fail their runs.
KillMode=mixed
UMask=0077

[Install]
WantedBy=default.target
"""


@dataclass(frozen=True)
class Systemd:
    name: str
    config: Path

    @property
    def file(self) -> Path:
        return self.config / "systemd" / "user" / f"{self.name}.service"

    @property
    def links(self) -> list[Path]:
        return [self.file.parent / "default.target.wants" / self.file.name]

    def render(self, plan: Plan) -> str:
        command = plan.command
        if not set(command[0]).isdisjoint("\"'\\$"):  # systemd takes these in an argument, but not in a program's path.
            command = ["/bin/sh", "-c", 'exec "$0" "$@"', *command]
        return _UNIT.format(
            command=" ".join(_quoted(word.replace("$", "$$")) for word in command),
            environment="".join(f"Environment={_quoted(f'{k}={v}')}\n" for k, v in plan.environment.items()),
            restart_s=RESTART_S,
            stop_s=STOP_S,
        )

    def comment(self, text: str) -> str:
        return f"# {text}\n"

    def starting(self, replaced: bool) -> list[str]:
        return [
            "systemctl --user daemon-reload",
            f"systemctl --user enable {self.file.name}",
            f"systemctl --user {'restart' if replaced else 'start'} {self.file.name}",
            "loginctl enable-linger",
        ]

    def stopping(self) -> list[str]:
        return [f"systemctl --user stop {self.file.name}", "systemctl --user daemon-reload"]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
