import re

import apprise
import pytest

from cronctl.delivery.base import DeliveryError, Message
from cronctl.delivery.chat import ChatCourier
from cronctl.delivery.webhook import WebhookCourier
from tests.support.folder import REPOSITORY, free_port

RUN = {"jobId": "job", "action": "finished", "status": "ok", "summary": "cut"}


def message(text="Hello", **route):
    return Message("id-1", "reply", route, text, RUN)


def test_a_long_reply_is_split_and_nothing_is_lost(stub):
    words = [f"word{number}" for number in range(10_000)]
    ChatCourier({"chat": f"json://{stub.host}/"}).send(message(" ".join(words), channel="chat"))
    assert len(stub.requests) > 1
    assert " ".join(request.body["message"] for request in stub.requests).split() == words


def test_the_recipient_cannot_change_the_url(stub):
    ChatCourier({"chat": f"json://{stub.host}/{{to}}?:kept=1"}).send(
        message(channel="chat", to="a/../b?method=GET&:x=1#c")
    )
    [request] = stub.requests
    assert (request.method, request.path.count("/"), request.body["kept"], "x" in request.body) == (
        "POST",
        1,
        "1",
        False,
    )


def test_signal_through_its_real_plugin(stub):
    ChatCourier({"signal": f"signal://{stub.host}/+15550000001/{{to}}"}).send(
        message("<b> & 早", channel="signal", to="+15550000002")
    )
    assert (stub.requests[0].body["recipients"], stub.requests[0].body["message"]) == (["+15550000002"], "<b> & 早")


@pytest.mark.parametrize(
    ("route", "target"),
    [
        ({"to": "tg:123"}, (123, None)),
        ({"to": "-100:topic:4"}, (-100, 4)),
        ({"to": "-100", "threadId": "4"}, (-100, 4)),
    ],
)
def test_openclaws_telegram_recipients_mean_the_same_to_apprise(route, target):
    url = ChatCourier({"telegram": "tgram://123456789:abcdefg_hijklmnop/{to}"}).url({"channel": "telegram", **route})
    assert apprise.Apprise.instantiate(url).targets == [target]


def test_the_documented_channel_urls_are_ones_that_apprise_accepts():
    values = {
        "TELEGRAM_TOKEN": "123456789:abcdefg_hijklmnop",
        "SLACK_BOT_TOKEN": "xoxb-1234-1234-abc",
        "WHATSAPP_PHONE_ID": "12345",
        "DISCORD_WEBHOOK": "1234/abcd",
    }
    channels = dict(
        re.findall(r'^    (\w+): "(\w+://.*)"', (REPOSITORY / "docs/scheduler.md").read_text("utf-8"), re.MULTILINE)
    )
    assert channels.keys() == {"telegram", "slack", "discord", "whatsapp", "feishu", "signal"}
    for name, template in channels.items():
        filled = re.sub(r"\$\{env:(\w+)\}", lambda found: values.get(found[1], "abc123"), template)
        assert apprise.Apprise.instantiate(ChatCourier({name: filled}).url({"channel": name, "to": "15550000002"})), (
            name
        )


@pytest.mark.parametrize(
    ("route", "final"),
    [({"channel": "other", "to": "1"}, True), ({"channel": "chat"}, True), ({"channel": "chat", "to": "1"}, False)],
)
def test_chat_failures_say_whether_a_retry_could_help(stub, route, final):
    stub.scripted.append((500, {}, {}))
    with pytest.raises(DeliveryError) as failure:
        ChatCourier({"chat": f"json://{stub.host}/{{to}}"}).send(message(**route))
    assert failure.value.final == final and len(stub.requests) == (not final)


def test_a_webhook_gets_the_whole_reply_and_a_key_to_drop_repeats(stub):
    WebhookCourier().send(message("All of it", to=f"{stub.url}/hook"))
    assert (stub.requests[0].body, stub.requests[0].headers["idempotency-key"]) == (
        RUN | {"summary": "All of it"},
        "id-1",
    )


def test_a_webhook_follows_no_redirect_and_its_errors_hide_the_url(stub):
    stub.scripted.append((307, "", {"Location": f"{stub.url}/elsewhere"}))
    for url, cause in (
        (stub.url, "redirects are not followed"),
        (f"http://127.0.0.1:{free_port()}", "could not be reached"),
    ):
        with pytest.raises(DeliveryError, match=cause) as failure:
            WebhookCourier().send(message(to=f"{url}/secret"))
        assert "secret" not in str(failure.value)
    assert len(stub.requests) == 1
