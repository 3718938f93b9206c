"""Chat channels, through Apprise."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from cronctl.delivery.base import TIMEOUT, DeliveryError, Message
from cronctl.jobs.tree import Json

# How OpenClaw spells recipients, which Apprise would misread: to it, `tg:123` is topic 123 of the chat @tg.
_OPENCLAW_SPELLINGS = {
    "tgram": ((r"^(telegram:|tg:)?(group:)?", ""), (":topic:", ":")),
    "slack": ((r"^(slack:)?channel:", "+"), (r"^(slack:)?user:", "@")),
    "whatsapp": ((r"^whatsapp:", ""), (r"@s\.whatsapp\.net$", "")),
    "signal": ((r"^signal:", ""), (r"^group:", "@group.")),
}


class ChatCourier:
    def __init__(self, channels: Mapping[str, str]) -> None:
        self._channels = {name.lower(): url for name, url in channels.items()}

    def template(self, route: Json) -> str | None:
        channel = route.get("channel", "last")
        if channel == "last" and len(self._channels) == 1:
            return next(iter(self._channels.values()))
        return self._channels.get(f"{channel}/{route.get('accountId')}".lower()) or self._channels.get(channel)

    def url(self, route: Json) -> str:
        channel, template = route.get("channel", "last"), self.template(route)
        if template is None:
            fix = "set delivery.channel, or runtime.main" if channel == "last" else "add it to runtime.channels"
            raise DeliveryError(f"no route to the channel {channel!r}; {fix}", final=True)
        if "{to}" in template and not route.get("to"):
            raise DeliveryError(f"the channel {channel!r} needs a recipient; set delivery.to", final=True)
        scheme, to = template.partition(":")[0].removesuffix("s"), route.get("to", "")
        for pattern, replacement in _OPENCLAW_SPELLINGS.get(scheme, ()):
            to = re.sub(pattern, replacement, to, count=1)
        if "threadId" in route and scheme in ("tgram", "slack") and ":" not in to:
            to += f":{route['threadId']}"
        return template.replace("{to}", quote(to, safe="")).replace(
            "{thread}", quote(route.get("threadId", ""), safe="")
        )

    def send(self, message: Message) -> None:
        import apprise

        url = self.url(message.route)
        if "overflow=" not in url:
            url += f"{'&' if '?' in url else '?'}overflow=split"
        service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(async_mode=False, http_redirects=False))
        if service is None:
            raise DeliveryError("Apprise does not accept the channel's URL; check runtime.channels", final=True)
        if len(service) > 1 and re.search(r"[\s,;/\\]", message.route.get("to", "")):
            raise DeliveryError("the recipient would be read as several; give one", final=True)
        notifier = apprise.Apprise()
        notifier.add(service)
        result = notifier.notify(message.text, body_format=apprise.NotifyFormat.TEXT, timeout=4 * TIMEOUT)
        if not result:
            raise DeliveryError("; ".join(entry.message for entry in result.logs()) or "Apprise could not send it")
