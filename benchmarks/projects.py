"""Projects with the variety of real ones, different on every run."""

import json
import random

from benchmarks.measure import CRONCTL, once
from cronctl.project.yaml_out import dump

ZONES = "UTC Asia/Taipei Asia/Shanghai America/New_York America/Chicago America/Los_Angeles Europe/Berlin Europe/London Europe/Madrid Asia/Kolkata Australia/Sydney Africa/Lagos".split()  # noqa: E501, SIM905
WORDS = "check the inbox and summarise every unread thread then list what needs a reply today with links".split()  # noqa: SIM905
CHINESE = "整理今天的行事曆和待辦事項並且提醒重要會議產生摘要，"


def prompt(chance):
    """Lengths follow public stores: a median of 350 characters, and a tenth over 1,800."""
    length = min(8000, 20 + int(chance.lognormvariate(5.8, 1.3)))
    pieces, joint = (CHINESE, "") if chance.random() < 0.3 else (WORDS, " ")
    text = joint.join(chance.choices(pieces, k=length))[:length]
    return "\n".join(text[start : start + 90].strip() for start in range(0, len(text), 90)).strip()


def schedule(chance):
    minute, hour = chance.randrange(60), chance.randrange(4, 23)
    days = chance.choice(["* * *"] * 8 + ["* * 1-5"] * 4 + [f"* * {hour % 7}", f"{hour} * *", "L * *", "* * MON#1"])
    expr = chance.choice([f"{minute} {hour} {days}"] * 8 + [f"*/{chance.randrange(15, 31)} 9-{hour // 2 + 9} {days}"])
    return chance.choice(
        [{"expr": expr, "tz": chance.choice(ZONES)}] * 6
        + [{"expr": expr}] * 2
        + [{"every": f"{hour}h{minute}m"}, {"at": f"2033-01-{hour:02}T{hour:02}:{minute:02}:00+08:00"}]
    )


def write_project(root, jobs, **settings):
    (root / "jobs").mkdir(parents=True, exist_ok=True)
    (root / "cronctl.yaml").write_text(
        json.dumps({"project": "bench", "target": {"store": "store/jobs.json"}} | settings)
    )
    for name, job in jobs.items():
        (path := root / "jobs" / f"{name}.yaml").parent.mkdir(exist_ok=True)
        path.write_text(dump(job), "utf-8")
    return root


def varied(root, count, *, commands=True, **settings):
    chance, jobs = random.Random(), {}
    (root / "prompts").mkdir(parents=True)
    for number in range(count):
        job, kind = (
            {"name": f"{chance.choice(['Job', '每日簡報'])} {number}", "schedule": schedule(chance)},
            chance.random(),
        )
        if kind < 0.1:
            job["payload"] = {"text": prompt(chance)}
        elif kind < 0.15 and commands:
            job["payload"] = {"argv": ["sh", "-c", f"echo {number}"], "timeoutSeconds": 30}
        else:
            if kind < 0.3:
                (root / "prompts" / f"{number}.md").write_text(prompt(chance), "utf-8")
            job["payload"] = (
                {"messageFile": f"../../prompts/{number}.md"} if kind < 0.3 else {"message": prompt(chance)}
            )
            job["delivery"] = chance.choice([{"mode": "none"}, {"channel": "telegram", "to": f"-100{number}"}])
        jobs[f"agent-{number % 5}/job-{number}"] = job
    defaults = {"payload": {"model": "anthropic/claude-sonnet-4-5", "timeoutSeconds": 300}}
    write_project(root, jobs, **{"timezone": "Asia/Taipei", "defaults": defaults} | settings)
    (root / "jobs/agent-1/_defaults.yaml").write_text("payload:\n  thinking: low\n")
    return root


def applied(root):
    once([CRONCTL, "apply", "--yes"], root)
    return root
