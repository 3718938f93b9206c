"""Real OpenClaw gateways and a real Temporal server, on loopback. `scripts/install-tools` installs them."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from cronctl.jobs.problems import CronctlError
from cronctl.openclaw.access import Access
from cronctl.openclaw.rpc import Gateway
from tests.support.folder import free_port

TOOLS = Path(os.environ.get("CRONCTL_TOOLS") or Path.home() / ".cache" / "cronctl-tools")
OLD, NEW = "2026.2.19", "2026.9.6"
TOKEN = "token-for-tests-0123456789"


class Server:
    def launch(self, command, is_up, env=None):
        log = self.folder / "server.log"
        with log.open("ab") as file:
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
            )
        deadline = time.monotonic() + 300
        while not is_up():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"{command[0]} did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()


class OpenClaw(Server):
    """Its model and its one chat channel are the stub; everything else that would go out is switched off."""

    def __init__(self, release, folder, stub):
        self.release, self.folder, self.stub, self.port = release, folder, stub, free_port()
        self.url = f"ws://127.0.0.1:{self.port}"
        self.channel, self.to = ("signal", "+15550000002") if release == OLD else ("telegram", "4242")
        for name in ("home", "os-tmp", "workspace"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "openclaw.json").write_text(json.dumps(self._config()))
        self.env = {
            "PATH": f"{TOOLS}/node/bin:{os.defpath}",
            "HOME": str(folder / "home"),
            "TMPDIR": str(folder / "os-tmp"),
            "TZ": "UTC",
            "OPENCLAW_STATE_DIR": str(folder),
            "OPENCLAW_EXEC_SHELL_SNAPSHOT": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
        } | dict.fromkeys(
            (
                "DO_NOT_TRACK",
                "OPENCLAW_DISABLE_BONJOUR",
                "OPENCLAW_NO_AUTO_UPDATE",
                "OPENCLAW_NO_RESPAWN",
                "OPENCLAW_SKIP_CANVAS_HOST",
            ),
            "1",
        )
        self.command = [f"{TOOLS}/node/bin/node", f"{TOOLS}/openclaw-{release}/node_modules/openclaw/openclaw.mjs"]

    def _config(self):
        off = {"enabled": False}
        models = [
            {"id": name, "name": name, "contextWindow": 128_000, "maxTokens": 4096} for name in ("one", "two", "broken")
        ]
        provider = {"baseUrl": f"{self.stub.url}/v1", "apiKey": "none", "api": "openai-completions", "models": models}
        config = {
            "gateway": {
                "mode": "local",
                "port": self.port,
                "bind": "loopback",
                "controlUi": off,
                "auth": {"mode": "token", "token": TOKEN},
            },
            "agents": {"defaults": {"model": {"primary": "stub/one"}, "workspace": str(self.folder / "workspace")}},
            "models": {"mode": "replace", "providers": {"stub": provider}},
            "logging": {"file": str(self.folder / "gateway.log")},
            "plugins": {"slots": {"memory": "none"}},
            "update": {"checkOnStart": False},
            "discovery": {"mdns": {"mode": "off"}},
            "browser": off,
        }
        if self.release == OLD:
            config["channels"] = {
                "signal": {"enabled": True, "account": "+15550000001", "autoStart": False, "httpUrl": self.stub.url}
            }
            config["plugins"]["entries"] = {"signal": {"enabled": True}}
        else:
            config["channels"] = {"telegram": {"enabled": True, "botToken": "1:stub", "apiRoot": self.stub.url}}
            config["telemetry"] = config["models"]["catalogRefresh"] = off
        return config

    def start(self):
        def is_up():
            with suppress(CronctlError):
                return self.call("cron.status")

        return self.launch([*self.command, "gateway", "--port", str(self.port)], is_up, self.env)

    def call(self, method, **params):
        environ = {"OPENCLAW_GATEWAY_TOKEN": TOKEN, "CRONCTL_DEVICE_KEY": os.urandom(16).hex()}
        with Gateway(Access.find(self.url, environ)) as gateway:
            return gateway.call(method, params)

    def cli(self, *arguments):
        done = subprocess.run(
            [*self.command, *arguments], env=self.env, capture_output=True, text=True, check=False, timeout=120
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


class Temporal(Server):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.env = {"HOME": str(folder), "PATH": os.defpath}

    def cli(self, *arguments):
        command = [f"{TOOLS}/temporal/bin/temporal", *arguments, "--address", self.address]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=False)

    def start(self):
        options = [
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--db-filename",
            str(self.folder / "temporal.db"),
        ]
        command = [f"{TOOLS}/temporal/bin/temporal", "server", "start-dev", *options, "--log-level", "error"]
        return self.launch(command, lambda: self.cli("workflow", "count").returncode == 0, self.env)
