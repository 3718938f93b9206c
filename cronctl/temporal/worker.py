"""`serve` on a Temporal target."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from datetime import timedelta

from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Worker

from cronctl.jobs.problems import CronctlError
from cronctl.runtime.logs import Announcer
from cronctl.runtime.monitor import Health, Monitor
from cronctl.runtime.services import Services
from cronctl.system.clock import Clock
from cronctl.system.processes import stop_signals
from cronctl.temporal.activities import Activities
from cronctl.temporal.target import TemporalTarget
from cronctl.temporal.workflows import JobWorkflow, SessionWorkflow

log = logging.getLogger("cronctl")


def work(
    target: TemporalTarget,
    services: Services,
    environ: Mapping[str, str],
    clock: Clock,
    monitor: Monitor,
    on_start: Callable[[], object],
) -> None:
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)), error_if_already_set=False)
    jobs = target.read()
    target.close()

    async def until_stopped() -> None:
        address, stop = target.address, asyncio.Event()
        client = await address.connect(target.label)
        does = Activities(client, address, services, environ, clock, monitor.logged)
        planner = Worker(
            client,
            task_queue=address.queue,
            workflows=[JobWorkflow, SessionWorkflow],
            activities=[does.step, does.open_session, does.wind_up, does.send],
            max_cached_workflows=5000,
            # How long a job waits for the worker that ran it last, before another takes it.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        )
        # Runs have a queue of their own, so that when every place is taken, replies are still sent.
        runner = Worker(
            client,
            task_queue=f"{address.queue}-runs",
            activities=[does.perform],
            max_concurrent_activities=services.concurrency,
            graceful_shutdown_timeout=timedelta(milliseconds=services.drain),
            max_heartbeat_throttle_interval=timedelta(seconds=2),
        )
        loop = asyncio.get_running_loop()

        def on_signal() -> None:
            loop.call_soon_threadsafe(stop.set)

        with stop_signals(on_signal), monitor.serving(lambda: Health("", None, does.running, None)):
            async with planner, runner:
                Announcer(services, target.label).loaded(jobs)
                on_start()
                await stop.wait()

    try:
        asyncio.run(until_stopped())
    except RuntimeError as error:
        raise CronctlError(f"the worker failed: {services.redact(str(error))}") from None
    log.info("stopped")
