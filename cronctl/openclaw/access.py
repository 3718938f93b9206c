"""Where a gateway is, and what proves to it who we are."""

import base64
import hashlib
import ipaddress
import json
import os
import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from cronctl.jobs.problems import CronctlError
from cronctl.jobs.tree import Json, get
from cronctl.openclaw.install import Installation
from cronctl.system.files import encode_json, make_state_folder, state_folder, write_atomically

_VARIABLES = {"token": "OPENCLAW_GATEWAY_TOKEN", "password": "OPENCLAW_GATEWAY_PASSWORD"}
_KEY_FORMAT = 1


class Access(NamedTuple):
    url: str
    label: str
    local: bool
    identity: str
    auth: dict[str, str]
    device_secret: str
    """From the environment; empty when the key is this machine's own."""

    @classmethod
    def find(
        cls, url: str, environ: Mapping[str, str], *, allow_insecure: bool = False, label: str | None = None
    ) -> "Access":
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or (443 if parts.scheme == "wss" else 80)
        except ValueError:
            host = None
        if not host or parts.scheme not in ("ws", "wss"):
            raise CronctlError(
                "the gateway's address is not a ws:// or wss:// URL", "write it like ws://127.0.0.1:18789"
            )
        if parts.username or parts.query:
            raise CronctlError("the gateway's URL must not hold credentials or a query", f"use {_VARIABLES['token']}")
        label, local = label or url, _is_loopback(host)
        if parts.scheme == "ws" and not local and not allow_insecure:
            hint = "use wss:// or an SSH tunnel; on a network that you trust, set allowInsecure: true beside gateway"
            raise CronctlError(f"{label} would carry the token unencrypted to another host", hint)
        auth = {key: value for key, name in _VARIABLES.items() if (value := environ.get(name, "").strip())}
        here = Installation.default(environ)
        if not auth and host in ("127.0.0.1", "localhost", "::1") and port == here.port:
            auth = _configured_auth(here.config, environ)
        identity = f"gateway:{'localhost' if local else host}:{port}{parts.path.rstrip('/')}"
        return cls(url, label, local, identity, auth, environ.get("CRONCTL_DEVICE_KEY", "").strip())

    def device(self, connect: Json, challenge: Json) -> Json:
        """This device's signature on a `connect` request."""
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        if self.device_secret and len(self.device_secret) < 32:
            raise CronctlError(
                "CRONCTL_DEVICE_KEY is shorter than 32 characters", "make one with: openssl rand -hex 32"
            )
        key = Ed25519PrivateKey.from_private_bytes(
            hashlib.sha256((self.device_secret or _own_secret()).encode()).digest()
        )
        public = key.public_key().public_bytes_raw()
        device_id, client = hashlib.sha256(public).hexdigest(), connect["client"]
        who = (device_id, client["id"], client["mode"], connect["role"], ",".join(connect["scopes"]))
        signed = "|".join(("v2", *who, str(challenge["ts"]), self.auth.get("token", ""), challenge["nonce"]))
        signature = {"publicKey": _base64(public), "signature": _base64(key.sign(signed.encode()))}
        return {"id": device_id, **signature, "signedAt": challenge["ts"], "nonce": challenge["nonce"]}


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _configured_auth(config: Json, environ: Mapping[str, str]) -> dict[str, str]:
    key = "password" if get(config, ("gateway", "auth", "mode")) == "password" else "token"
    value = get(config, ("gateway", "auth", key))
    return (
        {key: re.sub(r"\$\{([A-Z_][A-Z0-9_]*)\}", lambda name: environ.get(name[1], ""), value)}
        if isinstance(value, str)
        else {}
    )


def _own_secret() -> str:
    path = state_folder() / "device.json"
    if not path.exists():
        from filelock import FileLock

        make_state_folder(path.parent)
        with FileLock(path.with_name(".lock"), mode=0o600):
            if not path.exists():
                write_atomically(path, encode_json({"formatVersion": _KEY_FORMAT, "secret": os.urandom(32).hex()}))
    try:
        return str(json.loads(path.read_bytes())["secret"])
    except (ValueError, KeyError, TypeError):
        raise CronctlError(f"the device key {path} is damaged", "delete it, and pair again") from None
