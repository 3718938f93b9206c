"""Sending what the ledger holds. A message leaves it only once sent, so a crash can repeat one but not lose it."""

import logging
from collections import Counter
from collections.abc import Callable
from functools import partial

from cronctl.delivery.base import DeliveryError, Message
from cronctl.runtime import results
from cronctl.runtime.board import Board
from cronctl.runtime.ledger import Ledger
from cronctl.runtime.routes import destination
from cronctl.runtime.services import Services
from cronctl.runtime.workers import Report, Workers

log = logging.getLogger("cronctl")
_AT_ONCE = 16
_PER_DESTINATION = 2


class Outbox:
    def __init__(self, ledger: Ledger, services: Services, workers: Workers, board: Callable[[], Board]) -> None:
        self._ledger, self._services, self._workers, self._board = ledger, services, workers, board
        self.sending: dict[str, str] = {}
        """Each message's destination, by its id."""
        self.settled: set[str] = set()
        """Sends whose result is in the open transaction."""

    def send_due(self, now: int) -> int | None:
        """When the next message is due. One destination takes only a few places, so if it hangs the others go on."""
        while len(self.sending) < _AT_ONCE:
            full = [place for place, count in Counter(self.sending.values()).items() if count >= _PER_DESTINATION]
            message = self._ledger.next_message(self.sending, full)
            if message is None or message.due > now:
                return message and message.due
            self.sending[message.id] = destination(message.route)
            self._workers.start(partial(self._send, message))
        return None

    def committed(self) -> None:
        for message_id in self.settled:
            self.sending.pop(message_id, None)
        self.settled.clear()

    def _send(self, message: Message) -> Report:
        return partial(self._settle, message, self._services.send(message))

    def _settle(self, message: Message, error: DeliveryError | None, now: int) -> None:
        again, entry = results.after_sending(message, error, now)
        job_id, board = message.run["jobId"], self._board()
        if again:
            self._ledger.post(again)
        else:
            self._ledger.unpost(message)
        if entry and job_id in board.jobs:
            job, cursor = board.jobs[job_id], board.cursors[job_id]
            board.commit(
                job_id, results.note_delivery(job, cursor, message, entry, self._services.routes, over=not again), now
            )
        elif entry:
            self._ledger.log([entry])
        if error and message.kind != "reply":
            log.warning(
                "the %s was not sent%s: %s",
                message.kind,
                ", and will be tried again" if again else "",
                error,
                extra={"job": job_id},
            )
        self.settled.add(message.id)
