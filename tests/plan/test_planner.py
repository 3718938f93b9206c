"""The pairing rules and the plan's table, row by row."""

import pytest

from cronctl.plan.pairing import AmbiguousPairing
from cronctl.schedule.durations import DAY, HOUR
from tests.support.folder import DAILY, NOW, TURN, applied, at, cronctl, cronctl_json, planned, stored

OTHER = {"kind": "agentTurn", "message": "Something else"}
TOMORROW = "2027-01-05T00:00:00Z"


def actions(project, now=NOW):
    return {change.id: change.action + " drift" * change.drift for change in project.plan_at(now).changes}


def notes(project, now=NOW):
    return {note.id: note.kind for note in project.plan_at(now).summary.notes}


@pytest.fixture
def deployed(project):
    project.job("job", name="Job")
    project.apply_at(NOW)
    return project


def test_a_job_with_nothing_live_is_created_and_then_needs_nothing(project):
    project.job("job", description="A note")
    assert actions(project) == {"job": "create"}
    project.apply_at(NOW)
    assert actions(project) == {}
    job = project.live()["job"]
    assert job["description"].startswith("A note [cronctl home/job ")
    assert (job["enabled"], job["state"]) == (True, {"nextRunAtMs": NOW + 8 * HOUR})


def test_run_state_is_not_compared_and_the_mark_is_found_anywhere(deployed):
    mark = deployed.live()["job"]["description"]
    deployed.edit_live(
        "job", state={"lastRunAtMs": 5}, updatedAtMs=6, declarationKey="k", custom=1, description=f"\n{mark} "
    )
    assert actions(deployed) == {}
    deployed.edit_live("job", description=f"{mark} and a note")
    assert actions(deployed) == {"job": "update drift"}


@pytest.mark.parametrize(
    "live",
    [
        stored("job", name="Job"),
        stored("uuid", name="Job"),
        stored(None, name="Job"),
        stored(None, name="Job", jobId="old"),
    ],
)
def test_the_same_definition_without_a_mark_is_adopted(project, live):
    project.job("job", name="Job")
    project.set_live(live)
    assert actions(project) == {"job": "adopt"}
    project.apply_at(NOW)
    [after] = project.live().values()
    assert after == live | {
        "description": after["description"],
        "id": live.get("id") or live.get("jobId") or after["id"],
    }
    assert actions(project) == {}


def test_an_out_of_date_mark_is_adopted(deployed):
    deployed.edit_live("job", payload=OTHER)
    deployed.job("job", name="Job", payload=OTHER)
    assert actions(deployed) == {"job": "adopt"}


def test_a_change_in_git_is_an_update_and_one_made_live_is_drift(deployed):
    deployed.job("job", name="Job", payload=OTHER)
    assert actions(deployed) == {"job": "update"}
    deployed.edit_live("job", enabled=False)
    assert actions(deployed) == {"job": "update drift"}
    deployed.set_live(stored("job"))
    assert actions(deployed) == {"job": "update drift"}


def test_a_job_that_left_git_is_deleted_with_drift_if_it_was_edited(deployed):
    deployed.remove("job")
    assert actions(deployed) == {"job": "delete"}
    deployed.edit_live("job", payload=OTHER)
    assert actions(deployed) == {"job": "delete drift"}


def test_jobs_with_no_mark_or_anothers_are_never_touched(project):
    theirs = [
        stored("agent"),
        stored("theirs", description="[cronctl work/theirs 00]"),
        stored("bad", schedule="0 8 * * *"),
        "junk",
    ]
    own = stored("beat", declarationKey="heartbeat:main", name="job")
    project.set_live(*theirs[:3], own)
    project.job("job", payload=OTHER)
    assert notes(project) == {"agent": "unmanaged", "theirs": "unmanaged", "bad": "broken"}
    project.apply_at(NOW)
    assert list(project.live().values())[:4] == [*theirs[:3], own]


def test_of_several_with_our_mark_the_oldest_is_ours(deployed):
    ours = deployed.live()["job"]
    deployed.set_live(
        ours | {"id": "same", "createdAtMs": NOW + 1},
        ours,
        ours | {"id": "edited", "createdAtMs": NOW + 2, "payload": OTHER},
    )
    assert (actions(deployed), notes(deployed)) == ({"job": "delete"}, {"edited": "stray"})
    deployed.apply_at(NOW)
    assert list(deployed.live()) == ["job", "edited"]


@pytest.mark.parametrize("moved", [{"name": "Job", "payload": OTHER}, {"name": "Renamed"}])
def test_a_moved_file_is_known_by_its_name_or_its_definition(deployed, moved):
    deployed.remove("job")
    deployed.job("moved", **moved)
    assert actions(deployed) == {"moved": "update"}
    deployed.apply_at(NOW)
    assert "home/moved" in deployed.live()["job"]["description"]


@pytest.mark.parametrize(
    ("files", "live"),
    [
        (["a"], [stored("1", name="scan"), stored("2", name="scan", enabled=False)]),
        (["a", "b"], [stored("1", name="scan")]),
    ],
)
def test_a_pairing_that_is_not_one_to_one_says_to_set_id(project, files, live):
    project.set_live(*live)
    for name in files:
        project.job(name, name="scan")
    assert "set id" in cronctl("plan", code=1).err
    project.job("a", name="scan", id="1")
    assert actions(project)["1"] == "adopt"


def test_two_files_that_could_each_be_the_moved_one_are_an_error(deployed):
    deployed.remove("job")
    for name in "ab":
        deployed.job(name)
    with pytest.raises(AmbiguousPairing):
        deployed.plan_at(NOW)
    deployed.job("a", id="job")
    assert actions(deployed) == {"job": "update", "b": "create"}


def test_a_renamed_project_must_take_its_jobs_over(deployed):
    deployed.configure(project="renamed")
    assert "--take-over home" in cronctl("plan", code=1).err
    assert planned("--take-over", "home") == {"job": "adopt"}
    applied("--take-over", "home")
    assert "renamed/job" in deployed.live()["job"]["description"]


def test_another_projects_different_job_of_the_same_id_is_no_obstacle(deployed):
    deployed.configure(project="work")
    deployed.job("job", name="Different", payload=OTHER)
    applied()
    assert len(deployed.live()) == 2


def test_a_past_one_shot_needs_nothing_whatever_is_live(project):
    project.job("once", schedule={"at": TOMORROW})
    project.apply_at(NOW)
    later = NOW + 2 * DAY
    project.edit_live("once", payload=OTHER)
    assert (actions(project, later), notes(project, later)) == ({}, {"once": "past"})
    project.set_live()
    project.job("late", schedule={"at": TOMORROW}, payload=OTHER)
    assert (actions(project, later), notes(project, later)) == ({}, {"once": "past", "late": "never-scheduled"})


def test_apply_never_writes_a_time_that_passed_after_the_plan(project):
    from cronctl import api

    project.job("once", schedule={"at": TOMORROW})
    times = iter([NOW])
    outcome = api.apply(api.plan(api.load(project.root, clock=lambda: next(times, NOW + 2 * DAY))))
    assert (outcome.done, outcome.too_late, project.store.exists()) == ([], ["once"], False)


def test_an_update_keeps_what_is_not_ours_and_drops_old_spellings(project):
    state = {"nextRunAtMs": NOW - HOUR, "lastStatus": "error", "consecutiveErrors": 2}
    payload = {"kind": "agentTurn", "message": "Old", "deliver": True, "to": "1", "modelFallbacks": ["x"]}
    schedule = {"kind": "every", "everyMs": HOUR, "anchorMs": 7, "jitter": 1}
    project.set_live(
        stored(
            None, jobId="old", name="job", payload=payload, schedule=schedule, state=state, notify=True, delivery=None
        )
    )
    project.job("job", schedule={"every": "1h"})
    project.apply_at(NOW, overwrite_drift=True)
    job = project.live()["old"]
    assert (job["state"], job["schedule"], job["notify"], job["createdAtMs"]) == (state, schedule, True, NOW - 1000)
    assert job["payload"] == {"kind": "agentTurn", **TURN, "modelFallbacks": ["x"]} and "jobId" not in job
    assert actions(project) == {}


def test_the_next_run_moves_only_with_the_schedule_or_on_enabling(deployed):
    def next_after(now, **fields):
        deployed.job("job", name="Job", **fields)
        deployed.apply_at(now)
        return deployed.live()["job"]["state"].get("nextRunAtMs")

    assert next_after(NOW + 9 * HOUR, payload=OTHER) == NOW + 8 * HOUR
    assert next_after(NOW + 9 * HOUR, schedule=DAILY | {"expr": "0 7 * * *"}) == NOW + DAY + 7 * HOUR
    assert next_after(NOW + 9 * HOUR, enabled=False) is None
    assert next_after(NOW + 3 * DAY) == NOW + 3 * DAY + 8 * HOUR


def test_the_anchor_counts_only_when_git_sets_it_and_is_never_drift(project):
    project.job("job", schedule={"every": "1h"})
    project.apply_at(NOW)
    project.edit_live("job", schedule={"kind": "every", "everyMs": HOUR, "anchorMs": 5})
    assert actions(project) == {}
    project.job("job", schedule={"every": "1h", "anchorMs": 6})
    assert actions(project) == {"job": "update"}


def test_runtime_is_kept_under_our_own_key_and_outside_the_hash(deployed):
    mark = deployed.live()["job"]["description"]
    deployed.job("job", name="Job", runtime={"retries": 1, "overlap": "skip"})
    assert actions(deployed) == {"job": "update"}
    deployed.apply_at(NOW)
    job = deployed.live()["job"]
    assert (job["cronctl"], job["description"]) == ({"formatVersion": 1, "runtime": {"retries": 1}}, mark)


@pytest.mark.parametrize("state", [{"autoDisabled": {"reason": "consecutive-failures"}}, {"scheduleErrorCount": 3}])
def test_a_job_that_the_scheduler_disabled_stays_off_until_git_changes(deployed, state):
    deployed.edit_live("job", enabled=False, state=state)
    assert (actions(deployed), notes(deployed)) == ({}, {"job": "stopped"})
    deployed.job("job", name="Job", enabled=False)
    deployed.apply_at(NOW)
    assert (actions(deployed), notes(deployed)) == ({}, {})
    deployed.edit_live("job", state=state)
    deployed.job("job", name="Job", payload=OTHER)
    deployed.apply_at(NOW)
    assert deployed.live()["job"]["enabled"] and actions(deployed) == {}
    deployed.edit_live("job", enabled=False)
    assert actions(deployed) == {"job": "update drift"}


def test_paused_disables_every_job(deployed):
    deployed.configure(paused=True)
    [change] = cronctl_json("plan")["changes"]
    assert change["fields"] == [{"path": "enabled", "before": True, "after": False}]


def test_the_forecast_counts_runs_tokens_and_money(project):
    project.configure(prices={"a/dear": {"input": 10, "output": 50}, "a/cheap": {"input": 1, "output": 5}})
    project.job("job")
    project.command("free", "true", every="1s")
    project.apply_at(NOW)
    project.write(
        ".cronctl/runs/job.jsonl",
        '{"provider": "a", "model": "dear", "usage": {"input_tokens": 9000, "output_tokens": 1000}}\n',
    )
    project.job("job", schedule=DAILY | {"expr": "0 8,20 * * *"}, payload=TURN | {"model": "a/cheap"})
    project.job("new", schedule={"at": TOMORROW})
    before, after = project.plan_at(at("2027-01-04T00:00:00.5")).forecast
    assert before[:5] == (30 + 2_592_000, 30, 300_000, 4.2, 0)
    assert after[:5] == (61 + 2_592_000, 61, 600_000, 0.84, 1)
