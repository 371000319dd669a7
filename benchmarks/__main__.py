"""`python -m benchmarks [MODULE ...]` prints a table and writes build/bench.json."""

import importlib
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness import Row
from dygrace_ray.cli.terminal import print_table

MODULES = ["scan", "autoencoders", "matching", "edits", "egos", "workers", "commands"]


def main() -> None:
    rows: list[Row] = []
    for name in sys.argv[1:] or MODULES:
        print(f"Measuring {name}", flush=True)
        # A process each, so that one's thread settings and memory cannot touch the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows += pool.submit(importlib.import_module(f"benchmarks.{name}").run).result()
    print_table(["name", "ratio", "target", "", "detail"], map(cells, rows))
    Path("build").mkdir(exist_ok=True)
    Path("build/bench.json").write_text(json.dumps([asdict(row) for row in rows], indent=1))


def cells(row: Row) -> list[str]:
    verdict = "met" if row.ratio >= row.target else "MISSED"
    return [row.name, f"{row.ratio:.2f}", f"{row.target:.2f}", verdict, row.detail]


if __name__ == "__main__":
    main()
