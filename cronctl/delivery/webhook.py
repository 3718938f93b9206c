"""A POST of the run, in the shape of OpenClaw's `finished` event."""

from cronctl.delivery.base import TIMEOUT, DeliveryError, Message
from cronctl.system.files import encode_json


class WebhookCourier:
    def send(self, message: Message) -> None:
        import httpx

        told = {"action": "alert", "message": message.text} if message.kind == "alert" else {"summary": message.text}
        body = {key: value for key, value in message.run.items() if not key.startswith("deliver")} | told
        headers = {"Content-Type": "application/json", "Idempotency-Key": message.id}
        try:
            # A redirect would carry the reply to a place that nobody reviewed. The answer's body is never read.
            with httpx.stream(
                "POST",
                message.route["to"],
                content=encode_json(body),
                headers=headers,
                timeout=TIMEOUT,
                follow_redirects=False,
            ) as response:
                status = response.status_code
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise DeliveryError(f"the webhook could not be reached: {type(error).__name__}") from None
        if not 200 <= status < 300:
            redirected = ", and redirects are not followed" if 300 <= status < 400 else ""
            raise DeliveryError(f"the webhook answered HTTP {status}{redirected}")
