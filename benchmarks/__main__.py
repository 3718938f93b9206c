import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

SUITES = ("peers", "commands", "history", "scheduler", "soak", "gateway", "temporal")

for name in sys.argv[1:] or SUITES:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"CRONCTL_STATE_DIR": f"{scratch}/state", "OPENCLAW_STATE_DIR": f"{scratch}/none"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").run(Path(scratch))
