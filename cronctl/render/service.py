"""A service definition that keeps `serve` running."""

import plistlib
import re
from collections.abc import Sequence
from pathlib import Path


def systemd_unit(name: str, command: Sequence[str], env_file: Path, path: str, stop_seconds: int) -> str:
    return f"""\
# Save as ~/.config/systemd/user/{name}.service, then:
#   systemctl --user enable --now {name} && loginctl enable-linger
[Unit]
Description=cronctl scheduler ({name})
After=network-online.target

[Service]
ExecStart={" ".join(_quoted(part).replace("$", "$$") for part in command)}
Environment={_quoted(f"PATH={path}")}
# Keys and tokens go in this file, as NAME=value lines. Give it mode 600.
EnvironmentFile=-{_quoted(str(env_file))[1:-1]}
Restart=on-failure
RestartSec=5
# Only cronctl gets the SIGTERM, so that its runs can finish.
KillMode=mixed
TimeoutStopSec={stop_seconds}

[Install]
WantedBy=default.target"""


def _quoted(text: str) -> str:
    escaped = re.sub(r'[\x00-\x1f"\\]', lambda found: f"\\x{ord(found[0]):02x}", text)
    return f'"{escaped.replace("%", "%%")}"'


def launchd_agent(name: str, command: Sequence[str], env_file: Path, path: str, stop_seconds: int) -> str:
    """launchd has no environment files, so a shell reads one first."""
    log = str(Path.home() / "Library" / "Logs" / f"{name}.log")
    agent = {
        "Label": name,
        "ProgramArguments": ["/bin/sh", "-c", 'set -a; [ -f "$0" ] && . "$0"; exec "$@"', str(env_file), *command],
        "EnvironmentVariables": {"PATH": path},
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": stop_seconds,
        "StandardErrorPath": log,
    }
    return plistlib.dumps(agent).decode().rstrip()
