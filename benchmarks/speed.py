"""Every speed figure, each beside its peer, in about 25 minutes. Exits non-zero if a target is missed.

uv run --group peers --with placo python benchmarks/speed.py RECORDING.csv [--late-seconds 600]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", help="a pose recording within the FR3's reach")
    parser.add_argument("--late-seconds", default="600")
    asked, missed = parser.parse_args(), False
    for script, *arguments in (
        ["compute.py", asked.recording],
        ["file_io.py"],
        ["host.py"],
        ["teaching.py"],
        ["commands.py", asked.recording],
        ["against_release.py", asked.recording],
        ["latency.py", "delay"],
        ["latency.py", "late", "--seconds", asked.late_seconds],
    ):
        print(f"\n{script} {' '.join(arguments)}", flush=True)
        command = [sys.executable, Path(__file__).with_name(script), *arguments]
        missed |= subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).returncode != 0
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
