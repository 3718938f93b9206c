"""On real gateways, beside OpenClaw's own command line."""

import os
import time
from functools import partial

from benchmarks.measure import CRONCTL, Cost, header, once, row, side_by_side
from benchmarks.projects import varied
from tests.support.servers import NEW, OLD, TOKEN, OpenClaw
from tests.support.stub import Stub


def run(scratch):
    os.environ["OPENCLAW_GATEWAY_TOKEN"] = TOKEN
    header("Release", "Work", "cronctl", "`openclaw cron`", "Peer ÷ cronctl")
    for release in (OLD, NEW):
        with Stub() as stub, OpenClaw(release, scratch / release, stub) as gateway:
            time.sleep(20)  # it goes on loading after it first answers
            root = varied(scratch / f"project-{release}", 20, commands=False, target={"gateway": gateway.url})

            def openclaw(*arguments, gateway=gateway):
                return once([*gateway.command, "cron", *arguments], env=gateway.env)

            applying = once([CRONCTL, "apply", "--yes"], root)
            planning, listing = side_by_side(5, partial(once, [CRONCTL, "plan"], root), partial(openclaw, "list"))
            job = ("--cron", "0 8 * * *", "--session", "isolated", "--message", "Hello", "--no-deliver")
            adding = Cost(sum(openclaw("add", "--name", f"Added {number}", *job).seconds for number in range(20)), 0)
            for work, we, they in (
                ("no-op `plan` / `list`", planning, listing),
                ("`apply` of 20 new / 20 × `add`", applying, adding),
            ):
                row(release, work, we, they, f"{they.seconds / we.seconds:.1f}")
