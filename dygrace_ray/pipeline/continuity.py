"""How much of an earlier run is still true, given today's store, settings and code."""

from collections.abc import Callable
from dataclasses import asdict

from dygrace_ray.errors import InputError
from dygrace_ray.graphs.store import Store
from dygrace_ray.pipeline.folder import TABLES, Run, described
from dygrace_ray.settings import changed_options


def carry_over(earlier: Run, run: Run, store: Store, redo: bool, warn: Callable[[str], None]) -> int:
    """Give `run` the earlier records and answers, and return how many of those snapshots can stay."""
    count, problem = 0, _changed_settings(earlier, run) if earlier.records else ""
    if earlier.records and not problem and earlier.code["oracle"] != run.code["oracle"]:
        # A new model under the old name is what the audit is for, so this alone does not stop a run.
        if redo:
            problem = "the oracle's file has changed"
        else:
            warn("The oracle's file has changed. Finished snapshots are kept: give --redo to replace them.")
    if not problem:
        count, problem = _unchanged_snapshots(earlier, store)
    if problem and not redo:
        raise InputError(
            f"{run.location} holds a run that this one cannot continue: {problem}. Undo the change, give another "
            f"--out, or give --redo to replace its results from snapshot {earlier.records[count].snapshot} on."
        )
    if problem:
        run.scratch.remove()
    run.records, run.answers = list(earlier.records), dict(earlier.answers)
    if count:
        run.code = earlier.code
    fingerprints = {snapshot.name: snapshot.fingerprint for snapshot in store.snapshots}
    changed = [
        each.snapshot for each in earlier.records if fingerprints.get(each.snapshot) != each.fingerprint
    ]
    for name in earlier.answers:
        if {name, *(first.snapshot for first in earlier.records[:1])} & set(
            changed
        ):  # The first gives the classes.
            warn(
                f"The store has changed, so the answers for snapshot {name} are left out. Give them again if they hold."
            )
            del run.answers[name]
    return count


def _changed_settings(earlier: Run, run: Run) -> str:
    before = asdict(earlier.settings) | {"oracle": earlier.oracle}
    now = described(run.settings) | {"oracle": run.oracle}
    if run.settings.verify:  # Then the budget changes no result: it only stops the run.
        del now["oracle_budget"]
    rewritten = (role for role in ("encoder", "decoder") if earlier.code[role] != run.code[role])
    return changed_options(before, now) or "; ".join(f"the {role}'s file has changed" for role in rewritten)


def _unchanged_snapshots(earlier: Run, store: Store) -> tuple[int, str]:
    names = {snapshot.name for snapshot in store.snapshots}
    present = {table: {child.name for child in (earlier.location / table).children()} for table in TABLES}
    for index, record in enumerate(earlier.records):
        if record.snapshot not in names:
            return index, f"snapshot {record.snapshot} is not in {store.location}"
        snapshot = store.snapshots[index]
        if snapshot.name != record.snapshot:
            return index, f"snapshot {snapshot.name} now comes before {record.snapshot}, which is finished"
        if snapshot.fingerprint != record.fingerprint:
            return index, f"the graphs or labels of snapshot {record.snapshot} have changed"
        for table in TABLES:
            if earlier.folder(table, index).name not in present[table]:
                return index, f"{earlier.folder(table, index)} is missing"
    return len(earlier.records), ""
