"""The report: one HTML file that holds its data, script and style, and may load nothing else."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from dygrace_ray.pipeline.drift import EFFECT_SIZE, SIGNIFICANCE
from dygrace_ray.pipeline.folder import Run
from dygrace_ray.report.drawing import SIGNS
from dygrace_ray.report.gallery import Gallery, script_json
from dygrace_ray.report.output import PAGE_MARK, claim
from dygrace_ray.report.patterns import EditTally, portraits, servers
from dygrace_ray.report.sample import MOST_STEPS
from dygrace_ray.report.shifts import shifts
from dygrace_ray.report.words import counted, percent
from dygrace_ray.storage.location import Location

MOST_BYTES = 4_900_000
MOST_ROWS = 500  # snapshots in a table: the latest
MOST_SERVER_ROWS = 12
_CHARTED = ("snapshot", "ks_statistic", "p_value", "drift", "finding", "action", "alpha", "beta", "gamma")


def write_report(run: Run, out: Location, graph_ids: Sequence[str] = ()) -> None:
    """Write the page, which draws `graph_ids` and a sample. Of existing files, only a report is replaced."""
    claim(out, PAGE_MARK, "--out")
    last = run.index_of(None)
    gallery, edits = Gallery.of(run, graph_ids), EditTally.of(run)
    serving = {index: servers(run, index) for index in range(last, -1, -1)[:MOST_SERVER_ROWS]}
    facts = _totals(run) | {
        "run": run,
        "rows": run.records[-MOST_ROWS:],
        "edits": edits,
        "tally": edits if edits.answered else gallery.scripts,
        "serving": serving,
        "asked": len(set(graph_ids)),
    }
    data = {
        "classes": facts["classes"],
        "snapshots": [{name: getattr(record, name) for name in _CHARTED} for record in run.records],
        "threshold": EFFECT_SIZE,
        "signs": SIGNS,
        "shifts": shifts(run),
        "portraits": [vars(drawing) for drawing in portraits(run, last, serving[last])],
    }
    graphs = gallery.within(MOST_BYTES - len(_render(facts, data, {})), graph_ids)
    out.write_bytes(_render(facts, data, graphs))


def _totals(run: Run) -> dict[str, Any]:
    records, statuses = run.records, Counter[str]()
    for record in records:
        statuses.update(record.statuses)
    audited = sum(record.audited for record in records)
    agreed = sum(record.audited * (record.agreement or 0) for record in records)
    return {
        "classes": list(dict.fromkeys(name for record in records for name in record.classes)),
        "statuses": statuses,
        "audited": audited,
        "agreement": agreed / audited if audited else None,
    }


def _render(facts: dict[str, Any], data: dict[str, Any], graphs: dict[str, list[dict[str, Any]]]) -> bytes:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"counted": counted, "percent": percent, "commas": "{:,}".format}
    style, script = _asset("page.css"), "\n".join(map(_asset, ("elements.js", "charts.js", "graphs.js")))
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    page = environment.from_string(_asset("page.html")).render(
        facts,
        graphs=graphs,
        mark=Markup(PAGE_MARK.decode()),
        policy=Markup(policy),
        style=Markup(style),
        script=Markup(script),
        # A list, since JavaScript would reorder an object's numeric keys.
        data=Markup(script_json(data | {"graphs": list(graphs.items())})),
        threshold=EFFECT_SIZE,
        significance=SIGNIFICANCE,
        most_steps=MOST_STEPS,
    )
    return page.encode()


def _asset(name: str) -> str:
    return (files("dygrace_ray.report") / "assets" / name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
