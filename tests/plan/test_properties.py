"""For generated projects and stores: apply leaves nothing to do, and import gives back what was applied."""

import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from cronctl import api
from cronctl.jobs.tree import drop
from tests.support.folder import NOW, cronctl, planned, stored

TEXT = st.text("ab 早😀\n\t#:'\"${}[]/\\0", max_size=30).map(lambda text: f"x{text}")
WORD = st.sampled_from(["a", "B c", "+123", "0123", "off", "null", "頻道"])


def some(**optional):
    return st.fixed_dictionaries({}, optional=optional)


def having(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


SCHEDULES = st.one_of(
    having(
        {"expr": st.sampled_from(["0 * * * *", "*/5 1-3 L * *", "@daily", "0 0 8 * * MON#2"])},
        tz=st.sampled_from(["UTC", "asia/taipei", "+08:00", None]),
        staggerMs=st.sampled_from([0, 300_000, 7]),
    ),
    having({"everyMs": st.integers(1, 10**10)}, anchorMs=st.integers(0, NOW)),
    having({"at": st.sampled_from(["2099-01-01T00:00:00.5+08:00", "2098-06-01T12:00Z"])}),
)
DELIVERIES = some(
    mode=st.sampled_from(["announce", "none"]), channel=WORD, to=WORD | st.none(), bestEffort=st.booleans()
)
WORK = st.one_of(
    having({"payload": having({"text": TEXT})}, wakeMode=st.just("next-heartbeat")),
    having(
        {
            "payload": having(
                {"message": TEXT},
                model=WORD | st.none(),
                fallbacks=st.lists(WORD, max_size=2),
                toolsAllow=st.lists(WORD | st.just("*"), max_size=2),
                lightContext=st.booleans(),
            )
        },
        delivery=DELIVERIES | st.none(),
        sessionTarget=st.just("session:x"),
    ),
    having(
        {
            "payload": having(
                {"argv": st.lists(TEXT, min_size=1, max_size=2)},
                input=TEXT,
                timeoutSeconds=st.sampled_from([0, 1.5, None]),
            )
        },
        delivery=DELIVERIES,
    ),
)
COMMON = {
    "description": TEXT,
    "enabled": st.booleans(),
    "deleteAfterRun": st.booleans(),
    "agentId": WORD,
    "failureAlert": st.just(False) | some(after=st.just(3), to=WORD),
    "runtime": some(retries=st.integers(0, 5), catchUp=st.sampled_from(["never", "2h"])),
}
JOBS = st.builds(dict.__or__, WORK, having({"schedule": SCHEDULES}, **COMMON))
PROJECTS = st.dictionaries(st.sampled_from(["a", "b", "早 安", "x]%"]), JOBS, max_size=4)
SETTINGS = some(
    timezone=st.just("Europe/Oslo"),
    defaults=some(payload=some(model=WORD, timeoutSeconds=st.just(9)), delivery=DELIVERIES, **COMMON),
)


@settings(max_examples=max(60, settings().max_examples // 2))
@given(PROJECTS, PROJECTS, st.lists(JOBS, max_size=2), SETTINGS, SETTINGS)
def test_apply_converges_and_import_returns_the_same_definitions(project, first, second, strangers, before, after):
    project.set_live(
        *(stored(f"stranger-{number}", **{"sessionTarget": None} | job) for number, job in enumerate(strangers))
    )
    untouched = project.live()
    for jobs in (first, second):
        shutil.rmtree(project.root / "jobs", ignore_errors=True)
        project.configure(**before)
        for name, job in jobs.items():
            project.write(f"jobs/{name}.yaml", job | {"name": name, "displayName": name})
        cronctl("apply", "--yes", "--allow-mass-delete")
        assert planned() == {}
    assert {key: job for key, job in project.live().items() if key in untouched} == untouched

    def definitions():
        return {job.id: drop(job.definition, ("schedule", "anchorMs")) for job in api.load(project.root).jobs}

    wanted = definitions()
    shutil.rmtree(project.root / "jobs", ignore_errors=True)
    project.configure(**after)
    cronctl("import")
    assert {job_id: job for job_id, job in definitions().items() if "stranger" not in job_id} == wanted
    assert planned() == dict.fromkeys(untouched, "adopt")
