"""Every figure of docs/performance.md, each benchmark in a process of its own."""

import subprocess
import sys

NAMES = ("study", "training", "refit", "prediction", "scheduling", "commands", "loading", "scale")

for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
