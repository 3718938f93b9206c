"""The log of a long-running command, on standard error."""

import gc
import json
import logging
import sys

from cronctl.render.terminal import plain
from cronctl.schedule.instants import stored_time


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        job = f"{job}: " if (job := getattr(record, "job", None)) else ""
        time = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{time} {record.levelname.lower():<7} {plain(job + record.getMessage())}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        about = {"job": job} if (job := getattr(record, "job", None)) else {}
        line = {"formatVersion": 1, "time": stored_time(int(record.created * 1000)), "level": record.levelname.lower()}
        return json.dumps(line | about | {"message": record.getMessage()} | getattr(record, "facts", {}))


def start(form: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if form == "json" else _Text())
    log = logging.getLogger("cronctl")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    logging.getLogger().addHandler(logging.NullHandler())  # a library's log line could hold a URL with a token
    logging.raiseExceptions = False  # a full disk under the log must not fill the screen instead
    gc.freeze()
    gc.enable()
