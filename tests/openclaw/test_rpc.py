"""What a real gateway on loopback cannot be made to do: be remote, be behind TLS, or redirect."""

import datetime
import ipaddress
import json
import ssl
import threading
from contextlib import contextmanager

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from websockets.sync.server import serve

from cronctl.jobs.problems import CronctlError
from cronctl.openclaw.access import Access
from tests.support.folder import cronctl, free_port


@contextmanager
def unpaired_gateway(**options):
    connects = []

    def handle(client):
        client.send(json.dumps({"type": "event", "event": "connect.challenge", "payload": {"nonce": "n", "ts": 1}}))
        connects.append(request := json.loads(client.recv()))
        error = {"code": "NOT_PAIRED", "message": "pairing required", "details": {"requestId": "abc-123"}}
        client.send(json.dumps({"type": "res", "id": request["id"], "ok": False, "error": error}))

    with serve(handle, "127.0.0.1", 0, **options) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}", connects


def test_pairing_gives_the_command_and_the_key_persists(bare, isolated, monkeypatch):
    with unpaired_gateway() as (host, connects):
        for _ in range(2):
            assert "openclaw devices approve abc-123" in cronctl("list", "--gateway", f"ws://{host}", code=1).err
        monkeypatch.setenv("CRONCTL_DEVICE_KEY", "k" * 32)
        cronctl("list", "--gateway", f"ws://{host}", code=1)
    first, second, from_variable = (request["params"]["device"]["id"] for request in connects)
    assert first == second != from_variable
    assert (isolated / "state/device.json").stat().st_mode & 0o777 == 0o600


def test_wss_checks_the_certificate(bare, monkeypatch):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.datetime.now(datetime.UTC),
    )
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - datetime.timedelta(1), now + datetime.timedelta(1)
    )
    certificate = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    path = bare.write(
        "test.pem",
        certificate.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(path)
    with unpaired_gateway(ssl=context) as (host, connects):
        assert "CERTIFICATE_VERIFY_FAILED" in cronctl("list", "--gateway", f"wss://{host}", code=1).err and not connects
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        assert "devices approve" in cronctl("list", "--gateway", f"wss://{host}", code=1).err


def test_a_redirect_is_not_followed(bare, stub):
    with unpaired_gateway() as (host, connects):
        stub.scripted.append((302, "", {"Location": f"ws://{host}/"}))
        assert "cannot reach" in cronctl("list", "--gateway", f"ws://{stub.host}", code=1).err
    assert stub.requests and not connects


def test_a_gateway_that_is_down_is_a_clear_error(bare):
    assert "is it running?" in cronctl("list", "--gateway", f"ws://127.0.0.1:{free_port()}", code=1).err


def test_plain_ws_off_loopback_is_refused_unless_allowed():
    with pytest.raises(CronctlError, match="unencrypted"):
        Access.find("ws://gateway.invalid:1", {})
    assert not Access.find("ws://gateway.invalid:1", {}, allow_insecure=True).local


def test_the_local_token_goes_only_to_the_local_gateway(tmp_path):
    (tmp_path / "openclaw.json").write_text('{gateway: {port: 1234, auth: {mode: "password", password: "${PW}"}}}')
    environ = {"OPENCLAW_STATE_DIR": str(tmp_path), "PW": "local"}
    assert Access.find("ws://localhost:1234", environ).auth == {"password": "local"}
    assert (
        Access.find("ws://localhost:1235", environ).auth
        == Access.find("wss://gateway.invalid:1234", environ).auth
        == {}
    )
    assert Access.find("ws://localhost:1234", environ | {"OPENCLAW_GATEWAY_TOKEN": "t"}).auth == {"token": "t"}
