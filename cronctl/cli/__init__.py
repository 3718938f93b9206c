"""The command line. Start-up is most of what a user waits for, so only the command that was asked for is imported."""

import gc
import os
import sys
from collections.abc import Sequence

COMMANDS = {
    "init": ("setup", "Start"),
    "import": ("setup", "Start"),
    "validate": ("validate", "Deploy"),
    "plan": ("deploy", "Deploy"),
    "apply": ("deploy", "Deploy"),
    "rollback": ("deploy", "Deploy"),
    "sync": ("serve", "Deploy"),
    "add": ("change", "Change job files"),
    "edit": ("change", "Change job files"),
    "rm": ("change", "Change job files"),
    "pull": ("change", "Change job files"),
    "serve": ("serve", "Run"),
    "run": ("serve", "Run"),
    "list": ("observe", "Look"),
    "status": ("observe", "Look"),
    "runs": ("observe", "Look"),
    "next": ("observe", "Look"),
    "report": ("observe", "Look"),
}


def main() -> None:
    gc.disable()  # a short command makes no cycles worth collecting; the long-running ones turn it back on
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        code = 1
    sys.stderr.flush()
    os._exit(code)  # everything is closed by now, and tearing the interpreter down takes a tenth of a short command


def run(arguments: Sequence[str]) -> int:
    from cronctl.cli.app import invoke

    return invoke(list(arguments), COMMANDS)
