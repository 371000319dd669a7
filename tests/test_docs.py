"""The getting-started page, followed as a user would follow it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]


def write_ratings(path):
    rng = np.random.default_rng(0)
    source, target = rng.integers(120, size=(2, 900))
    times = rng.integers(1_388_534_400, 1_451_606_400, 900)  # 2014 and 2015
    np.savetxt(path, np.column_stack([source, target, rng.choice([-3, 1, 2, 4], 900), times]), "%d", ",")


def test_getting_started(tmp_path):
    write_ratings(tmp_path / "ratings.csv")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    blocks = re.findall(
        r"```(sh|python)\n(.*?)```", (ROOT / "docs/getting-started.md").read_text(), re.DOTALL
    )
    printed = ""
    for language, code in blocks:
        if code.startswith("def classify"):
            (tmp_path / "model.py").write_text(code)
            continue
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    assert "α = " in printed
    assert set(pd.read_parquet(tmp_path / "run/explanations").graph_class) == {"risky", "sound"}
    assert pd.read_parquet(tmp_path / "run/edits").verified.mean() > 0.95
    assert (tmp_path / "report.html").stat().st_size > 10_000


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if heading:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
