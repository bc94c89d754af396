"""The time of a cold release build, as a ratio to that of another commit, in one run."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from common import ROOT


def seconds_to_build(commit: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, scratch], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=scratch, check=True)
        subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=scratch, check=True)
        build = ["cargo", "build", "--quiet", "--release", "--package", "mockvisor"]
        began = time.perf_counter()
        subprocess.run([*build, "--target-dir", Path(scratch, "target")], cwd=scratch, check=True)
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", metavar="COMMIT")
    baseline = parser.parse_args().baseline
    before, now = seconds_to_build(baseline), seconds_to_build("HEAD")
    print(f"{baseline}: {before:.0f} s, HEAD: {now:.0f} s, ratio {now / before:.2f}")


if __name__ == "__main__":
    main()
