"""One loopback HTTP server that stands in for the paid and unreachable services: models, chats and webhooks.

A prompt steers the model: SAY=word, FAIL=status, SLEEP=seconds.
"""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: dict


class Stub(ThreadingHTTPServer):
    daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.requests = []
        self.scripted = []
        """Answers to give first: each a status, a body and headers."""
        self.route = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def to(self, part):
        return [request for request in self.requests if part in request.path]

    def mentioning(self, word, part=""):
        return [request for request in self.to(part) if word in json.dumps(request.body, ensure_ascii=False)]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = {}
        with suppress(ValueError):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        request = Request(self.command, self.path, {key.lower(): value for key, value in self.headers.items()}, body)
        self.server.requests.append(request)
        status, answer, headers = (
            self.server.scripted.pop(0) if self.server.scripted else (self.server.route or _answer)(request)
        )
        data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        with suppress(OSError):
            self.send_response(status)
            for key, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_PATCH = do_POST


def _answer(request):
    if request.path.endswith(("/chat/completions", "/messages")):
        return _model(request)
    if request.path.startswith("/bot"):
        return 200, {"ok": True, "result": _telegram(request.path.rpartition("/")[2], request.body)}, {}
    if request.path.startswith("/api/v1/events"):  # signal-cli's stream
        time.sleep(10)
    return 200, {"jsonrpc": "2.0", "id": request.body.get("id"), "result": {"timestamp": 1}}, {}


def _telegram(method, body):
    if method == "getUpdates":
        time.sleep(3)
    chat = {"id": body.get("chat_id"), "type": "private"}
    answers = {
        "getUpdates": [],
        "getMe": {"id": 1, "is_bot": True, "first_name": "stub", "username": "stub_bot"},
        "getWebhookInfo": {"url": ""},
        "getChat": chat,
        "sendMessage": {"message_id": 1, "date": 1, "chat": chat},
    }
    return answers.get(method, True)


def _model(request):
    messages = request.body["messages"]
    answered = max((index for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    told = dict(
        re.findall(r"\b(SAY|FAIL|SLEEP)=(\w*)", json.dumps([m for m in messages[answered:] if m["role"] == "user"]))
    )
    time.sleep(int(told.get("SLEEP", 0)))
    model = request.body["model"]
    if "FAIL" in told or model == "broken":
        return int(told.get("FAIL", 400)), {"error": {"type": "stub", "message": "the stub was told to fail"}}, {}
    text, reply = told.get("SAY", f"reply from {model}"), {"id": "1", "model": model, "created": 1}
    if request.path.endswith("/messages"):
        content = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
        return 200, reply | content | {"stop_reason": "end_turn", "usage": {"input_tokens": 10, "output_tokens": 4}}, {}
    message, used = (
        {"role": "assistant", "content": text},
        {"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 14},
    )
    if not request.body.get("stream"):
        return 200, reply | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": used}, {}
    chunks = [
        {"choices": [{"index": 0, "delta": message}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": used},
    ]
    events = [*(json.dumps(reply | chunk | {"object": "chat.completion.chunk"}) for chunk in chunks), "[DONE]"]
    return 200, "".join(f"data: {event}\n\n" for event in events), {"Content-Type": "text/event-stream"}
