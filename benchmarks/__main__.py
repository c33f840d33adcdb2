"""Every figure of docs/performance.md, each benchmark in a process of its own."""

import subprocess
import sys

WHOLE_STUDIES = ("study", "tracking", "scale", "start", "defaults", "searches", "memory")
PARTS = (
    "training",
    "deep_step",
    "refit",
    "prediction",
    "scheduling",
    "commands",
    "loading",
    "margin",
    "pruning",
)

for name in sys.argv[1:] or (*WHOLE_STUDIES, *PARTS):
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
