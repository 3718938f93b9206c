import errno
import os
import random
import shutil
import sqlite3
from collections import Counter
from itertools import pairwise

import pytest

from cronctl.delivery.base import DeliveryError
from cronctl.openclaw import history
from cronctl.openclaw.install import StoreTaken
from cronctl.runtime.ledger import Request
from cronctl.runtime.results import Outcome
from cronctl.schedule.durations import DAY, HOUR, MINUTE, SECOND
from cronctl.schedule.instants import utc_time
from cronctl.schedule.slots import upcoming
from cronctl.system.processes import Process
from tests.support.folder import DAILY, NOW, stored
from tests.support.simulation import Simulation, fails, succeeds

CHAT = {"channel": "chat", "to": "1"}
EIGHT = NOW + 8 * HOUR


def taking(ms):
    return lambda task: (succeeds(task)[0], ms)


def test_over_a_year_of_trouble_every_slot_is_run_or_recorded_exactly_once(project):
    chance = random.Random(7)
    project.job("gap", schedule={"expr": "30 2 * * *", "tz": "America/New_York"})
    project.job("fold", schedule={"expr": "45 1 * * 0", "tz": "Australia/Lord_Howe"}, runtime={"catchUp": "2h"})
    project.job("sundays", schedule={"expr": "0 * 25-31 3,10 +0", "tz": "Europe/Oslo"}, runtime={"overlap": "queue"})
    project.job(
        "midnight", schedule={"expr": "0 0 * * 6,0", "tz": "America/Havana"}, runtime={"catchUp": "never", "retries": 1}
    )
    project.job("interval", schedule={"every": "31h"})
    project.job("once", schedule={"at": "2027-07-01T00:00:00Z"}, deleteAfterRun=False)
    simulation = Simulation(project, NOW)
    simulation.behave = lambda task: (
        chance.choice([succeeds] * 9 + [fails])(task)[0],
        chance.choice([0, MINUTE, 3 * HOUR]),
    )
    simulation.run_for(0)
    slots = {job.id: job.slots() for job in simulation.engine.mirror.jobs}
    while simulation.now < NOW + 366 * DAY:
        simulation.run_for(chance.randrange(5 * DAY))
        trouble = chance.choice(["restart", "sleep", "back"])
        simulation.sleep_for(-chance.randrange(20 * HOUR) if trouble == "back" else chance.randrange(3 * DAY))
        if trouble == "restart":
            simulation.restart()
    simulation.behave = succeeds
    simulation.run_for(3 * DAY)
    for job_id, own in slots.items():
        runs, through = simulation.runs(job_id), simulation.engine.board.cursors[job_id].through
        covered = [run["slotMs"] for run in runs if run.get("attempt") == 1]
        for span in (run["skipped"] for run in runs if "skipped" in run):
            covered += upcoming(own, span["fromMs"] - 1, span["count"])
            assert not span["count"] or covered[-1] == span["toMs"]
        assert sorted(covered) == upcoming(own, NOW, own.between(NOW, simulation.now)), (job_id, through)
        attempts = Counter((run["slotMs"], run["attempt"]) for run in runs if "attempt" in run)
        assert set(attempts.values()) <= {1} and len(attempts) == len(simulation.times(job_id))
    seen = {
        run["skipped"]["reason"] if "skipped" in run else "interrupted" if run.get("interrupted") else run["status"]
        for run in simulation.logged
    }
    assert seen >= {"ok", "error", "interrupted", "missed", "overlap"}


def test_the_forecast_equals_a_months_firings(project):
    march = NOW + 60 * DAY
    project.job("gap", schedule={"expr": "30 2,3 * * *", "tz": "America/New_York"})
    project.job("hourly", schedule={"expr": "10 * * * 0", "tz": "Europe/Oslo"})
    project.job("staggered", schedule={"expr": "0 */12 * * *", "tz": "UTC"})
    project.job("interval", schedule={"every": "7h"})
    project.job("once", schedule={"at": utc_time(march + DAY)})
    project.job("off", enabled=False)
    forecast = project.plan_at(march + HOUR).forecast
    assert forecast.after.agent_runs == len(Simulation(project, march + HOUR).run_for(30 * DAY).started) > 300


def test_the_ladder_is_exact_then_hourly_and_resets(project):
    project.job("job", schedule={"every": "10m"})
    simulation = Simulation(project, NOW)
    simulation.behave = fails
    gaps = [b - a for a, b in pairwise(simulation.run_for(4 * HOUR).times("job"))]
    assert gaps == [30 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 68 * MINUTE + 30 * SECOND, HOUR]
    assert project.live()["job"]["state"]["consecutiveErrors"] == 8
    assert simulation.passed("job") == [("retrying", 2), ("retrying", 6), ("backoff", 6), ("backoff", 5)]
    simulation.behave = succeeds
    simulation.run_for(45 * MINUTE).started.clear()
    assert (
        project.live()["job"]["state"]["consecutiveErrors"] == 0 and "lastError" not in project.live()["job"]["state"]
    )
    simulation.behave = fails
    assert simulation.run_for(7 * MINUTE).times("job", NOW + 290 * MINUTE) == [0, 30 * SECOND, 90 * SECOND]


def test_retries_lowers_the_count_and_retry_after_lengthens_a_step(project):
    project.job("job", runtime={"retries": 2})
    simulation = Simulation(project, NOW)
    simulation.behave = lambda task: (Outcome("error", error="429", retry_after=45 * SECOND), 0)
    assert simulation.run_for(DAY + 8 * HOUR + HOUR).times("job", EIGHT) == [0, 45 * SECOND, 105 * SECOND, DAY]


@pytest.mark.parametrize(
    ("catch_up", "runs", "missed"), [("always", 1, 2), ("6h", 1, 2), ("2h", 0, 3), ("never", 0, 3)]
)
@pytest.mark.parametrize("restarted", [True, False])
def test_missed_slots_collapse_into_one_run_within_the_limit(project, catch_up, runs, missed, restarted):
    project.job("job", runtime={"catchUp": catch_up})
    simulation = Simulation(project, NOW).run_for(HOUR).sleep_for(2 * DAY + 12 * HOUR)
    if restarted:
        simulation.restart()
    assert (len(simulation.run_for(HOUR).started), simulation.passed("job")) == (runs, [("missed", missed)])


def test_years_of_every_second_slots_are_one_line(project):
    project.job("job", schedule={"expr": "* * * * * *", "tz": "UTC"})
    simulation = Simulation(project, NOW).run_for(0).sleep_for(1000 * DAY).run_for(0)
    assert (len(simulation.started), simulation.passed("job")) == (1, [("missed", 86_400_000 - 1)])


@pytest.mark.parametrize(("overlap", "starts", "skipped"), [("skip", [1, 4], 3), ("queue", [1, 3.5], 2)])
def test_overlap(project, overlap, starts, skipped):
    project.job("job", schedule={"every": "1m"}, runtime={"overlap": overlap, "catchUp": "never"})
    simulation = Simulation(project, NOW)
    simulation.behave = taking(150 * SECOND)
    assert simulation.run_for(5 * MINUTE + SECOND).times("job", NOW) == [start * MINUTE for start in starts]
    assert simulation.passed("job") == [("overlap", 1)] * skipped
    assert project.live()["job"]["state"]["runningAtMs"] == NOW + starts[1] * MINUTE


def test_a_slow_job_delays_only_those_that_have_no_place(project):
    project.configure(runtime={"concurrency": 2})
    for name in "abcd":
        project.job(name, runtime={"catchUp": "never"})
    simulation = Simulation(project, NOW)
    simulation.behave = lambda task: taking(HOUR if task.job.id == "a" else MINUTE)(task)
    assert simulation.run_for(9 * HOUR).started == [
        ("a", EIGHT),
        ("b", EIGHT),
        ("c", EIGHT + MINUTE),
        ("d", EIGHT + 2 * MINUTE),
    ]


def test_one_shots_end_deleted_or_disabled_and_never_come_back(project):
    project.configure(runtime={"alerts": CHAT})
    for name, fields in {"done": {}, "kept": {"deleteAfterRun": False}, "failed": {"runtime": {"retries": 0}}}.items():
        project.job(name, schedule={"at": utc_time(EIGHT)}, **fields)
    project.job("missed", schedule={"at": utc_time(NOW + DAY)}, runtime={"catchUp": "1h"})
    simulation = Simulation(project, NOW)
    simulation.behave = lambda task: (fails if task.job.id == "failed" else succeeds)(task)
    simulation.run_for(9 * HOUR).sleep_for(DAY).run_for(HOUR).restart()
    assert sorted(simulation.run_for(DAY).started) == [("done", EIGHT), ("failed", EIGHT), ("kept", EIGHT)]
    assert {name: job["enabled"] for name, job in project.live().items()} == dict.fromkeys(
        ("failed", "kept", "missed"), False
    )
    assert [text.split()[1] for text in simulation.alerts()] == ['"failed"', '"missed"']
    assert project.plan_at(simulation.now).changes == []


def test_a_one_shot_that_is_rescheduled_while_it_runs_is_not_deleted(project):
    project.job("once", schedule={"at": utc_time(EIGHT)})
    simulation = Simulation(project, NOW)
    simulation.behave = taking(HOUR)
    simulation.run_for(8 * HOUR + MINUTE)
    project.job("once", schedule={"at": utc_time(NOW + DAY)})
    project.apply_at(simulation.now)
    assert simulation.run_for(2 * DAY).times("once") == [EIGHT, NOW + DAY]


def test_a_job_deleted_while_it_runs_still_delivers_and_is_logged(project):
    project.job("job", delivery=CHAT)
    simulation = Simulation(project, NOW)
    simulation.behave = taking(HOUR)
    simulation.run_for(8 * HOUR + MINUTE)
    project.remove("job")
    project.apply_at(simulation.now, allow_mass_delete=True)
    assert [run["deliveryStatus"] for run in simulation.run_for(2 * DAY).runs("job")] == ["delivered"]
    assert project.live() == {}


def test_a_holiday_is_not_caught_up_even_if_the_scheduler_was_down_for_it(project):
    project.job("job")
    simulation = Simulation(project, NOW).run_for(HOUR)
    for paused in (True, False):
        project.configure(paused=paused)
        project.apply_at(simulation.sleep_for(3 * DAY * (not paused)).now)
    simulation.restart()
    assert simulation.run_for(DAY).times("job") == [EIGHT + 3 * DAY]


def test_a_store_restored_from_a_backup_does_not_run_a_slot_again(project):
    project.job("job")
    project.job("once", schedule={"at": utc_time(EIGHT)})
    simulation = Simulation(project, NOW)
    backup = project.store.read_bytes()
    simulation.run_for(9 * HOUR)
    project.store.unlink()
    simulation.run_for(MINUTE)
    project.store.write_bytes(backup)
    assert len(simulation.run_for(HOUR).started) == 2 and list(project.live()) == ["job"]


def test_skipped_slots_alert_only_where_asked(project):
    for name, alert in {"asked": {"includeSkipped": True}, "usual": {}}.items():
        project.job(name, delivery=CHAT, failureAlert=alert, runtime={"catchUp": "never"})
    simulation = Simulation(project, NOW).run_for(HOUR).sleep_for(3 * DAY).run_for(DAY)
    assert [text[:23] for text in simulation.alerts()] == ['Job "asked" did not run', 'Job "asked" is working ']


def asked(simulation, job_id):
    simulation.ledger.ask(Request(f"manual-{simulation.now}", job_id, False, Process.of(os.getpid())))
    return simulation


def test_a_slot_that_comes_during_a_manual_run_waits_for_it(project):
    project.job("job")
    simulation = Simulation(project, NOW).run_for(8 * HOUR - 30 * SECOND)
    simulation.behave = taking(MINUTE)
    assert asked(simulation, "job").run_for(HOUR).times("job", EIGHT) == [-30 * SECOND, 30 * SECOND]


def test_a_manual_success_ends_a_back_off_without_a_second_run(project):
    project.job("job", schedule={"every": "10m"}, runtime={"retries": 0})
    simulation = Simulation(project, NOW)
    simulation.behave = fails
    simulation.run_for(35 * MINUTE).behave = succeeds
    assert asked(simulation, "job").run_for(6 * MINUTE).times("job", NOW) == [10 * MINUTE, 35 * MINUTE, 40 * MINUTE]
    assert simulation.passed("job") == [("backoff", 2)]


def test_a_pause_reaches_a_one_shot_that_is_overdue(project):
    project.job("once", schedule={"at": utc_time(EIGHT)})
    simulation = Simulation(project, NOW).sleep_for(DAY)
    project.configure(paused=True)
    project.apply_at(simulation.now)
    assert simulation.run_for(HOUR).started == [] and project.plan_at(simulation.now).changes == []


def test_an_alert_that_cannot_be_sent_takes_the_next_route(project):
    project.configure(runtime={"main": CHAT})
    project.job("job", delivery={"channel": "missing", "to": "2"})
    simulation = Simulation(project, NOW)
    simulation.behave, simulation.deliver = (
        fails,
        lambda m: None if m.route == CHAT else DeliveryError("no", final=True),
    )
    assert [message.route["to"] for message, _ in simulation.run_for(DAY).sent] == ["2", "1"]


def test_the_heartbeat_goes_on_after_a_wrong_clock_is_corrected(project):
    project.job("event", schedule={"every": "10m"}, payload={"text": "Hi"}, wakeMode="next-heartbeat")
    simulation = Simulation(project, NOW).sleep_for(365 * DAY).run_for(15 * MINUTE).sleep_for(-365 * DAY)
    assert simulation.run_for(20 * MINUTE).times("@main") == [NOW + 30 * MINUTE]


def test_a_log_that_cannot_be_written_holds_up_only_its_own_job(project):
    for name in "ab":
        project.job(name)
    simulation = Simulation(project, NOW)
    (blocked := simulation.store.runs / "a.jsonl").mkdir(parents=True)
    assert len(simulation.run_for(DAY).runs("b")) == 1 and "run log" in simulation.engine.health().trouble
    assert project.live()["a"]["state"]["lastStatus"] == "ok"
    blocked.rmdir()
    assert len(simulation.sleep_for(MINUTE).run_for(MINUTE).runs("a")) == 1


def test_it_stops_when_its_ledger_and_locks_are_removed(project):
    project.job("job")
    simulation = Simulation(project, NOW).run_for(HOUR)
    shutil.rmtree(project.store.parent)
    project.apply_at(simulation.now)
    with pytest.raises(StoreTaken):
        simulation.run_for(DAY)
    assert simulation.started == []


def test_a_retry_survives_a_restart(project):
    project.job("job")
    simulation = Simulation(project, NOW)
    simulation.behave = fails
    simulation.run_for(8 * HOUR + SECOND).restart()
    assert simulation.run_for(MINUTE).times("job", EIGHT) == [0, 30 * SECOND]


def test_a_clock_that_was_years_ahead_does_not_silence_the_job(project):
    project.job("job")
    simulation = Simulation(project, NOW).run_for(HOUR).sleep_for(900 * DAY).run_for(HOUR).sleep_for(-900 * DAY)
    assert simulation.run_for(DAY).times("job")[-1] == EIGHT
    assert project.live()["job"]["state"]["nextRunAtMs"] == EIGHT + DAY


def test_it_takes_over_from_openclaw_where_that_left_off(project):
    yesterday = EIGHT - DAY
    project.set_live(
        stored("overdue", state={"nextRunAtMs": yesterday, "custom": 1}),
        stored("backing-off", state={"nextRunAtMs": NOW - 1234}),
        stored("was-running", state={"nextRunAtMs": yesterday, "runningAtMs": yesterday + 5}),
        stored(
            "fired", schedule={"kind": "at", "atMs": yesterday}, state={"lastRunAtMs": yesterday, "lastStatus": "ok"}
        ),
        stored("broken", schedule="0 8 * * *"),
        stored("half \ud83d"),
        stored(None, name="no id", schedule={"kind": "at", "atMs": yesterday}),
    )
    simulation = Simulation(project, NOW).run_for(HOUR)
    assert sorted(task.job.name for task in simulation.tasks) == ["backing-off", "no id", "overdue"]
    live = project.live()
    assert live["overdue"]["state"]["custom"] == 1 and live["was-running"]["state"] == {"nextRunAtMs": EIGHT}
    assert live["broken"] == stored("broken", schedule="0 8 * * *")


def test_alerts_come_once_after_two_failures_and_once_on_recovery(project):
    project.job("job", delivery=CHAT)
    project.job("muted", delivery=CHAT, failureAlert=False)
    project.job("routed", failureAlert={"after": 1, "mode": "webhook", "to": "https://example.com/alert"})
    simulation = Simulation(project, NOW)
    simulation.behave = fails
    simulation.run_for(DAY).restart()
    simulation.run_for(DAY).behave = succeeds
    simulation.run_for(2 * DAY)
    assert [(message.route["to"], message.text) for message, _ in simulation.sent if message.kind == "alert"] == [
        ("https://example.com/alert", 'Job "routed" has failed 1 time in a row: it broke'),
        ("1", 'Job "job" has failed 2 times in a row: it broke'),
        ("1", 'Job "job" is working again.'),
        ("https://example.com/alert", 'Job "routed" is working again.'),
    ]


def test_a_failed_delivery_is_retried_across_a_restart_and_the_turn_is_not(project):
    project.job("job", delivery=CHAT)
    simulation = Simulation(project, NOW)
    simulation.deliver = lambda message: DeliveryError("down")
    [run] = simulation.run_for(8 * HOUR + MINUTE).runs("job")
    assert (run["status"], run["deliveryStatus"], run["deliveryError"]) == ("ok", "not-delivered", "down")
    simulation.restart()
    simulation.deliver = lambda message: None
    [run] = simulation.run_for(HOUR).runs("job")
    assert (run["deliveryStatus"], "deliveryError" in run, len(simulation.started)) == ("delivered", False, 1)
    assert [at - EIGHT for _, at in simulation.sent] == [0, 30 * SECOND, 90 * SECOND]
    assert project.live()["job"]["state"]["lastDeliveryStatus"] == "delivered"


def test_a_reply_that_is_lost_for_good_alerts_once_unless_it_was_best_effort(project):
    project.configure(runtime={"alerts": CHAT | {"to": "owner"}})
    project.job("job", delivery=CHAT)
    project.job("casual", delivery=CHAT | {"bestEffort": True})
    simulation = Simulation(project, NOW)
    simulation.deliver = lambda message: DeliveryError("down") if message.kind == "reply" else None
    tries = Counter(message.run["jobId"] for message, _ in simulation.run_for(2 * DAY).sent if message.kind == "reply")
    assert tries == {"job": 12, "casual": 2}
    assert simulation.alerts() == ['Job "job" ran, but its reply could not be delivered: down']


@pytest.mark.parametrize(
    ("reply", "sent"), [("NO_REPLY", 0), (" **NO_REPLY**\n", 0), ("", 0), ("NO_REPLY is what I never say", 1)]
)
def test_silence_is_no_failure(project, reply, sent):
    project.job("job", delivery=CHAT)
    simulation = Simulation(project, NOW)
    simulation.behave = lambda task: (Outcome("ok", reply), 0)
    [run] = simulation.run_for(DAY).runs("job")
    assert (len(simulation.sent), run["status"], "deliveryError" in run) == (sent, "ok", False)


def test_an_event_waits_for_the_heartbeat_survives_a_restart_and_is_taken_once(project):
    project.configure(runtime={"main": CHAT})
    project.job(
        "event", schedule=DAILY | {"expr": "5 8 * * *"}, payload={"text": "Check the inbox"}, wakeMode="next-heartbeat"
    )
    simulation = Simulation(project, NOW).run_for(8 * HOUR + 10 * MINUTE)
    simulation.restart()
    simulation.behave = fails
    simulation.run_for(20 * MINUTE).behave = succeeds
    assert simulation.run_for(10 * HOUR).times("@main", EIGHT) == [30 * MINUTE, 30 * MINUTE + 30 * SECOND]
    assert [task.prompt for task in simulation.tasks[1:]] == ["Scheduled event: Check the inbox"] * 2
    assert [(message.route, message.text) for message, _ in simulation.sent] == [(CHAT, "done")]


def test_waking_takes_the_waiting_events_and_each_conversation_is_its_own(project):
    project.job("queued", payload={"text": "Q"}, wakeMode="next-heartbeat")
    for name, fields in {
        "wake": {"payload": {"text": "W"}},
        "other-agent": {"payload": {"text": "O"}, "agentId": "other"},
        "diary": {"sessionTarget": "session:diary"},
        "isolated": {},
    }.items():
        project.job(name, schedule=DAILY | {"expr": "5 8 * * *"}, **fields)
    simulation = Simulation(project, NOW).run_for(30 * DAY)
    last = {task.job.id: task for task in simulation.tasks}
    assert "@main" not in last and last["wake"].prompt == "Scheduled event: Q\n\nScheduled event: W"
    assert {name: len(task.history) for name, task in last.items()} == {
        "queued": 0,
        "wake": 40,
        "other-agent": 40,
        "diary": 40,
        "isolated": 0,
    }
    assert {message["content"] for message in last["other-agent"].history} == {"Scheduled event: O", "O"}


def test_two_turns_of_one_conversation_never_run_together(project):
    for name in "ab":
        project.job(name, payload={"text": name})
    simulation = Simulation(project, NOW)
    simulation.behave = taking(MINUTE)
    assert simulation.run_for(DAY).started == [("a", EIGHT), ("b", EIGHT + MINUTE)]
    assert [message["content"] for message in simulation.tasks[1].history] == ["Scheduled event: a", "a"]


def test_a_store_that_stops_parsing_leaves_the_last_good_jobs_running(project):
    project.job("job")
    simulation = Simulation(project, NOW).run_for(HOUR)
    good = project.store.read_bytes()
    project.store.write_bytes(good[:50])
    assert len(simulation.run_for(DAY).runs("job")) == 1 and project.store.read_bytes() == good[:50]
    assert "not valid JSON" in simulation.engine.health().trouble
    project.store.write_bytes(good)
    assert len(simulation.run_for(HOUR).started) == 1 and project.live()["job"]["state"]["lastRunAtMs"] == EIGHT


def test_nothing_starts_while_the_ledger_cannot_be_written(project, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    project.job("job")
    simulation = Simulation(project, NOW).run_for(8 * HOUR - SECOND)
    with monkeypatch.context() as patch:
        patch.setattr(simulation.ledger, "claim", full)
        for _ in range(5):
            simulation.sleep_for(SECOND).engine.step()
        assert simulation.started == [] and "full" in simulation.engine.health().trouble
    assert len(simulation.run_for(HOUR).runs("job")) == len(simulation.started) == 1


def test_a_log_line_is_written_once_though_the_write_seemed_to_fail(project, monkeypatch):
    def then_full(path, entries, append=history.append):
        append(path, entries)
        raise OSError(errno.ENOSPC, "No space left on device")

    project.job("job")
    simulation = Simulation(project, NOW)
    with monkeypatch.context() as patch:
        patch.setattr(history, "append", then_full)
        simulation.run_for(9 * HOUR)
    assert len(simulation.run_for(HOUR).runs("job")) == 1


def test_it_stops_before_claiming_once_a_gateway_has_the_store(project):
    project.job("job")
    simulation = Simulation(project, NOW).run_for(HOUR)
    project.write(".cronctl/jobs.json.migrated", "")
    with pytest.raises(StoreTaken):
        simulation.run_for(DAY)
    assert simulation.started == []
