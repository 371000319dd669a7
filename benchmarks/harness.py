"""What every benchmark shares. Each module has `run() -> list[Row]`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """One comparison. A higher ratio is better, and the target is met when ratio ≥ target."""

    name: str
    ratio: float
    target: float
    detail: str = ""


def best_seconds(*contenders: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each contender's best time. They take turns, so that a busy moment hits them alike."""
    best = [float("inf")] * len(contenders)
    for _ in range(rounds):
        for index, contender in enumerate(contenders):
            start = time.perf_counter()
            contender()
            best[index] = min(best[index], time.perf_counter() - start)
    return best
