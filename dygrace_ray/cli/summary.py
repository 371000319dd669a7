"""What a run tells the terminal."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from dygrace_ray.cli.terminal import say

if TYPE_CHECKING:
    from dygrace_ray.pipeline.folder import Run
    from dygrace_ray.pipeline.record import Record


def say_finished(record: Record) -> None:
    facts = [f"{record.graphs:,} graphs", record.finding]
    if record.action != "none":
        facts.append(record.action)
    if record.oracle_calls:
        facts.append(f"{record.oracle_calls:,} oracle calls")
    if record.agreement is not None:
        facts.append(f"agreement {record.agreement:.2f}")
    if record.mean_distance is not None:
        facts.append(f"distance {record.mean_distance:.1f}")
    say(f"Snapshot {record.snapshot}: {', '.join(facts)}")


def say_summary(run: Run) -> None:
    from dygrace_ray.pipeline.sheet import blank_sheet

    records, last = run.records, run.records[-1]
    statuses = sum((Counter(record.statuses) for record in records), Counter[str]())
    say(f"\n{statuses.total():,} graphs in {len(records)} snapshots: {shares(statuses)}.")
    say(f"Ranker: α = {last.alpha:.3g}, β = {last.beta:.3g}, γ = {last.gamma:.3g}.")
    if drifted := [record.snapshot for record in records if record.drift]:
        say(f"Drift in {_listed(drifted)}.")
    if doubted := [record.snapshot for record in records if record.to_label]:
        say(
            f"No labels have answered the drift in {_listed(doubted)}, so the rows that it puts in doubt are "
            f"uncertain. Fill in {blank_sheet(run)} and repeat this command with --answers and that file."
        )
    say(f"Explanations: {run.location / 'explanations'}")


def shares(statuses: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in statuses.items() if count)


def _listed(snapshots: list[str]) -> str:
    return (
        ", ".join(snapshots)
        if len(snapshots) < 7
        else f"{len(snapshots)} snapshots from {snapshots[0]} to {snapshots[-1]}"
    )
