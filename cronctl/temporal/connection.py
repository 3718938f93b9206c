"""Reaching a Temporal server, and the names of our workflows there."""

from collections.abc import Mapping
from typing import NamedTuple

from temporalio.client import Client, TLSConfig

from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import Json
from cronctl.project.config import Config
from cronctl.temporal.workflows import FORMAT, JOB


class Address(NamedTuple):
    host: str
    namespace: str
    queue: str
    tls: TLSConfig | bool
    api_key: str | None

    @classmethod
    def of(cls, settings: Json, config: Config, environ: Mapping[str, str]) -> "Address":
        key, files = settings.get("apiKey") or environ.get("TEMPORAL_API_KEY") or None, settings.get("tls")
        tls: TLSConfig | bool = bool(key) if files is None else bool(files)
        if isinstance(files, dict):
            ca, cert, private = (
                config.path(files[name]).read_bytes() if files.get(name) else None for name in ("ca", "cert", "key")
            )
            tls = TLSConfig(
                server_root_ca_cert=ca, domain=files.get("serverName"), client_cert=cert, client_private_key=private
            )
        return cls(
            settings["temporal"],
            settings.get("namespace") or "default",
            settings.get("taskQueue") or "cronctl",
            tls,
            key,
        )

    def workflow_id(self, kind: str, name: str) -> str:
        return f"cronctl/{self.queue}/{kind}/{name}"

    async def tell(self, client: Client, job_id: str, news: Json) -> None:
        """Signal a job's workflow, starting it if need be."""
        await client.start_workflow(
            JOB,
            {"formatVersion": FORMAT},
            id=self.workflow_id("job", job_id),
            task_queue=self.queue,
            start_signal="tell",
            start_signal_args=[news],
        )

    async def connect(self, label: str) -> Client:
        try:
            return await Client.connect(self.host, namespace=self.namespace, tls=self.tls, api_key=self.api_key)
        except (RuntimeError, ValueError) as error:
            cause = str(error).replace(self.host, label)[:300]
            raise CronctlError(
                f"cannot reach Temporal at {label}: {cause}", "check the address, TLS settings and key"
            ) from None
