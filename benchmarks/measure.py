import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

BIN = Path(sys.executable).parent
CRONCTL = BIN / "cronctl"


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds * 1000:,.0f} ms"


def once(command, cwd=None, codes=(0,), env=None):
    """Peak memory comes from a small launcher, because a child's figure starts at its parent's."""
    launcher = (
        "import os, sys, time; out = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)];"
        "began = time.perf_counter();"
        "_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=out), 0);"
        "print(time.perf_counter() - began, used.ru_maxrss, os.waitstatus_to_exitcode(status))"
    )
    arguments = [sys.executable, "-S", "-c", launcher, *map(str, command)]
    done = subprocess.run(arguments, cwd=cwd, env=env, capture_output=True, text=True, check=True)
    seconds, kilobytes, code = map(float, done.stdout.split())
    assert code in codes, (command, done.stderr[-2000:])
    return Cost(seconds, kilobytes / 1024)


def side_by_side(rounds, *runs):
    """The median cost of each. They take turns, after a round to warm up, so that noise falls on all alike."""
    samples = [[run() for run in runs] for _ in range(rounds + 1)][1:]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*samples, strict=True)]


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")


@contextmanager
def serving(folder):
    log = folder / f"serve-{os.urandom(4).hex()}.log"
    with log.open("wb") as file, subprocess.Popen([CRONCTL, "serve"], cwd=folder, stderr=file) as process:
        try:
            while b"serving" not in log.read_bytes():
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()
