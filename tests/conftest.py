import os
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from tests.support.folder import Folder, cronctl_json
from tests.support.servers import TOKEN, OpenClaw, Temporal
from tests.support.stub import Stub

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=5000)
settings.load_profile("seeded")

INHERITED = ("OPENCLAW_", "ANTHROPIC_", "OPENAI_", "OPENROUTER_", "OLLAMA_", "TEMPORAL_", "GITHUB_", "GIT_")


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch):
    """No test sees this machine's OpenClaw, keys, proxy, apply records or git settings."""
    home = tmp_path_factory.mktemp("home")
    installs = request.node.get_closest_marker("packaging")
    for name in list(os.environ):
        if (
            name.startswith(INHERITED)
            or name in ("NO_COLOR", "CRONCTL_DEVICE_KEY")
            or (name.lower().endswith("_proxy") and not installs)
        ):
            monkeypatch.delenv(name)
    if not installs:
        monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(home / ".openclaw"))
    monkeypatch.setenv("CRONCTL_STATE_DIR", str(home / "state"))
    monkeypatch.setenv("COLUMNS", "80")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "tester")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "tester@example.invalid")
    return home


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """An empty working folder."""
    (root := tmp_path / "project").mkdir()
    monkeypatch.chdir(root)
    return Folder(root)


@pytest.fixture
def project(bare):
    bare.configure()
    return bare


@pytest.fixture
def stub():
    with Stub() as server:
        yield server


@pytest.fixture
def spawn(tmp_path):
    """Starts the real `cronctl`, and ends it after the test. Its output is in `process.log`."""
    started = []

    def start(*arguments, **options):
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("wb") as file:
            command = [sys.executable, "-m", "cronctl", *map(str, arguments)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
    assert not [process.log.read_text() for process in started if b"Traceback" in process.log.read_bytes()]


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """Each real server is started once, when a test first asks for it."""
    with ExitStack() as stack:

        @cache
        def server(name):
            folder = tmp_path_factory.mktemp(name)
            return stack.enter_context(
                Temporal(folder) if name == "temporal" else OpenClaw(name, folder, stack.enter_context(Stub()))
            )

        yield server


@pytest.fixture
def use_gateway(project, servers, monkeypatch):
    def use(release):
        gateway = servers(release)
        monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", TOKEN)
        project.base["target"] = {"gateway": gateway.url}
        project.configure()
        for job in cronctl_json("list")["jobs"]:
            gateway.call("cron.remove", id=job["liveId"])
        gateway.stub.requests.clear()
        return gateway

    return use


@pytest.fixture
def use_temporal(project, servers):
    def use():
        server = servers("temporal")
        project.base["target"] = {"temporal": server.address, "taskQueue": f"test-{os.urandom(4).hex()}"}
        project.configure()
        return server

    return use
