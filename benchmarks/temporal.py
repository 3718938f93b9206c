"""Apply time and start lateness on a development server, which shares this machine's cores with the workers."""

import time
from contextlib import ExitStack
from itertools import product
from statistics import median, quantiles

from benchmarks.measure import CRONCTL, header, once, row, serving
from benchmarks.projects import write_project
from tests.support.servers import Temporal


def lateness(root, count):
    log = root / "starts"
    deadline = time.time() + 900
    while not log.exists() or len(log.read_text().splitlines()) < count:
        assert time.time() < deadline
        time.sleep(1)
    late = [float(began) - int(slot) / 1000 for slot, began in map(str.split, log.read_text().splitlines())]
    log.unlink()
    return f"{median(late):.2f} / {quantiles(late, n=100, method='inclusive')[98]:.2f} s"


def schedule(root, target, slots):
    def job(slot):
        return {
            "schedule": {"every": "30d", "anchorMs": slot},
            "payload": {"argv": ["sh", "-c", f"echo {slot} $(date +%s.%N) >> starts"]},
        }

    write_project(root, {f"job-{number}": job(slot) for number, slot in enumerate(slots)}, target=target)


def run(scratch):
    header(
        "Jobs",
        "Workers",
        "`apply`, all new",
        "no-op `plan`",
        "Late, 8 due a second (median / 99th)",
        "Late, all due at once",
    )
    for count, workers in product((100, 1000), (1, 3)):
        (root := scratch / f"{count}-{workers}").mkdir()
        with ExitStack() as stack:
            target, lead = {"temporal": stack.enter_context(Temporal(root)).address}, 8 + count // 15
            write_project(root, {}, target=target)
            for _ in range(workers):
                stack.enter_context(serving(root))
            first = int(time.time() + lead) * 1000
            schedule(root, target, range(first, first + 125 * count, 125))
            applying, planning = once([CRONCTL, "apply", "--yes"], root), once([CRONCTL, "plan"], root)
            assert time.time() * 1000 < first
            spread = lateness(root, count)
            schedule(root, target, [first := int(time.time() + lead) * 1000] * count)
            once([CRONCTL, "apply", "--yes"], root)
            assert time.time() * 1000 < first
            row(f"{count:,}", workers, applying, planning, spread, lateness(root, count))
