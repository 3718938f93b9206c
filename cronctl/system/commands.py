"""Running one command within limits of time and output."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from cronctl.system.processes import RUN_VARIABLE, Process, kill_runs, signal_group

_GRACE = 2.0
_POLL = 0.05


class Watch(NamedTuple):
    """How the scheduler keeps hold of a run."""

    run_id: str
    cancel: threading.Event
    on_start: Callable[[Process], object] = lambda process: None


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    input: str = ""
    timeout: float = 0
    quiet_timeout: float = 0
    most_bytes: int = 65536


class Finished(NamedTuple):
    stdout: str
    stderr: str
    error: str
    """Empty on success."""


class Cancelled(Exception):
    """The scheduler is stopping, and ended the run."""


def run(command: Command, watch: Watch) -> Finished:
    env = {**command.env, RUN_VARIABLE: watch.run_id}
    try:
        child = subprocess.Popen(
            [part.encode(errors="surrogateescape") for part in command.argv],
            cwd=command.cwd,
            env={name: value.encode(errors="surrogateescape") for name, value in env.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = f"{error.strerror}: {os.fsdecode(error.filename or '')}" if isinstance(error, OSError) else error
        return Finished("", "", f"cannot start the command: {cause}")
    outputs = (_Tail(command.most_bytes), _Tail(command.most_bytes))
    with child:
        try:
            watch.on_start(Process.of(child.pid))
            error_text = _attend(child, command, watch, outputs)
        finally:
            if child.poll() is None:
                signal_group(child.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_GRACE)
                kill_runs({watch.run_id})
            signal_group(child.pid, signal.SIGKILL)  # whatever it left in the background would overlap the next run
    if not error_text and (code := child.returncode):
        error_text = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
    return Finished(outputs[0].text(), outputs[1].text(), error_text and f"the command {error_text}")


class _Tail:
    def __init__(self, most: int) -> None:
        self.most, self.data, self.cut = most, bytearray(), False

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        self.cut |= len(self.data) > self.most
        del self.data[: -self.most]

    def text(self) -> str:
        return ("…" if self.cut else "") + self.data.decode(errors="replace").strip()


def _attend(child: "subprocess.Popen[bytes]", command: Command, watch: Watch, outputs: tuple[_Tail, _Tail]) -> str:
    assert child.stdin and child.stdout and child.stderr
    unsent = memoryview(command.input.encode(errors="replace"))
    began = heard = time.monotonic()
    exited: float | None = None
    with selectors.DefaultSelector() as selector:
        os.set_blocking(child.stdin.fileno(), False)
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, outputs[0])
        selector.register(child.stderr, selectors.EVENT_READ, outputs[1])
        while True:
            if not selector.get_map():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL)
                    return ""
            for key, _ in selector.select(_POLL) if selector.get_map() else ():
                if key.data is None:
                    unsent = _feed(child.stdin, unsent)
                    if not unsent:
                        selector.unregister(child.stdin)
                        child.stdin.close()
                elif chunk := os.read(key.fd, 65536):
                    key.data.add(chunk)
                    heard = time.monotonic()
                else:
                    selector.unregister(key.fileobj)
            now = time.monotonic()
            if child.poll() is not None:
                # Something that it left behind may hold the pipes open for ever.
                if now - (exited := exited or now) > 4 * _POLL:
                    return ""
            elif watch.cancel.is_set():
                raise Cancelled
            elif 0 < command.timeout < now - began:
                return f"timed out after {command.timeout:g}s"
            elif 0 < command.quiet_timeout < now - heard:
                return f"timed out: no output for {command.quiet_timeout:g}s"


def _feed(pipe: IO[bytes], unsent: memoryview) -> memoryview:
    try:
        return unsent[pipe.write(unsent[:65536]) or 0 :]
    except BrokenPipeError:
        return unsent[:0]
