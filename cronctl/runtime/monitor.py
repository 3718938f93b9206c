"""`/healthz` and `/metrics`, on loopback only."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from cronctl.jobs import runs
from cronctl.jobs.problems import CronctlError
from cronctl.runtime.logs import log_run


class Health(NamedTuple):
    trouble: str
    jobs: int | None
    running: int
    failing: int | None
    """A Temporal worker sees only its own runs, and knows neither count."""


class Monitor:
    """With no port it does nothing, and imports nothing."""

    def __init__(self, port: int | None = None) -> None:
        self._port = port
        if port is None:
            return
        from prometheus_client import CollectorRegistry, Counter, Histogram

        self._registry = registry = CollectorRegistry()
        self._runs = Counter("cronctl_runs", "Finished runs", ["job", "status"], registry=registry)
        self._tokens = Counter("cronctl_tokens", "Tokens used", ["job"], registry=registry)
        self._lost = Counter(
            "cronctl_delivery_failures", "Replies that failed to be delivered", ["job"], registry=registry
        )
        self._late = Histogram("cronctl_start_delay_seconds", "From a slot to its first attempt", registry=registry)

    def logged(self, run: runs.Run) -> None:
        log_run(run)
        if self._port is None or run["action"] != "finished":
            return
        self._runs.labels(run["jobId"], run["status"]).inc()
        self._tokens.labels(run["jobId"]).inc(runs.tokens(run))
        self._lost.labels(run["jobId"]).inc("deliveryError" in run)
        if run.get("attempt") == 1:
            self._late.observe((run["runAtMs"] - run["slotMs"]) / 1000)

    @contextmanager
    def serving(self, health: Callable[[], Health]) -> Iterator[None]:
        if self._port is None:
            yield
            return
        from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

        from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

        registry = self._registry
        about = {"jobs": "Jobs loaded", "running": "Runs under way", "failing": "Jobs whose last run failed"}
        for name, text in about.items():
            if getattr(health(), name) is not None:
                gauge = Gauge("cronctl_jobs" + ("" if name == "jobs" else f"_{name}"), text, registry=registry)
                gauge.set_function(partial(lambda name: getattr(health(), name), name))

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, kind, body = 404, "text/plain; charset=utf-8", b"not found\n"
                if self.path == "/metrics":
                    status, kind, body = 200, CONTENT_TYPE_LATEST, generate_latest(registry)
                elif self.path == "/healthz":
                    trouble = health().trouble
                    status, body = 503 if trouble else 200, f"{trouble or 'ok'}\n".encode(errors="replace")
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        try:
            server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        except OSError as error:
            raise CronctlError(
                f"cannot listen on port {self._port}: {error.strerror}", "choose another --metrics-port"
            ) from None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
            server.server_close()
