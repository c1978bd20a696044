import base64
import json
import os
import re

import numpy as np
import pandas as pd
import pytest

import visforage
from visforage.analysis.plots.canvas import Plot
from visforage.analysis.report import page, sections
from visforage.errors import InputError

USUAL_SECTIONS = len(sections.SECTIONS) + 1  # and sparseness
SMALL = {"brain.image_size": [40, 30], "brain.retina.v1": None, "brain.retina.ganglion": None}
SMALL |= {"brain.retina.bipolar.channels": 4, "brain.dense": [16], "brain.core.width": 8}
ODD_LOOKS = ["=1+1", r"<b>$\x$"]


@pytest.mark.usefixtures("brief_reports")
def test_the_example_agents_report_is_whole_and_labelled(agent, tmp_path, monkeypatch):
    figures, png = [], Plot.png
    monkeypatch.setattr(Plot, "png", lambda self: figures.append(self) or png(self))
    report = visforage.analyze(agent, tmp_path, lives=4, overrides={"time_limit_tics": 480})
    assert list(report.tables["regression"]["target"]) == ["value", "value_above_fasting"]
    assert "cut short too soon" in report.path.read_text()  # so there is no realised return
    html = report.path.read_text()
    assert not report.skipped and html.count("<img") == len(figures) == USUAL_SECTIONS
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', html))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["index.html", "tables"]
    embedded = dict(re.findall(r'download="(.*?)" href="data:text/csv;base64,(.*?)"', html))
    for name, table in report.tables.items():
        file = tmp_path / "tables" / f"{name}.csv"
        assert file.read_bytes() == base64.b64decode(embedded[file.name])
        numbers = table.select_dtypes("number")
        np.testing.assert_allclose(pd.read_csv(file)[numbers.columns], numbers, rtol=1e-6)
    for figure in figures:
        for axes in (each for each in figure.axes if each.get_label() != "<colorbar>"):
            assert any(a.get_xlabel() for a in axes.get_shared_x_axes().get_siblings(axes))
            assert any(a.get_ylabel() for a in axes.get_shared_y_axes().get_siblings(axes))


def test_one_life_of_an_untrained_agent_with_odd_names(make_agent, tmp_path, cli):
    images = np.random.default_rng(0).integers(0, 255, (20, 8, 8, 3), np.uint8)
    np.savez(tmp_path / "set.npz", images=images, labels=np.arange(20) % 2, class_names=ODD_LOOKS)
    changes = {"stimuli.source": "images", "stimuli.path": tmp_path / "set.npz"}
    changes |= {"nourishment.looks": ODD_LOOKS[:1], "poison.looks": ODD_LOOKS[1:]}
    changes |= {"arena.item_range": 100, "time_limit_tics": 24}
    brain = {**SMALL, "brain.core.kind": "lstm", "brain.senses": [], "brain.grey": True}
    scenario = visforage.load_scenario("apples", changes)
    run = make_agent("default", brain, scenario, name="<i>run").run.path
    listing_imports = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = cli("analyze", run, "--lives", 1, "--json", env=listing_imports)
    result, imported = json.loads(done.stdout), set(done.stderr.split())
    assert "matplotlib" in imported and not {"matplotlib.pyplot", "sample_factory"} & imported
    html = (run / "report/index.html").read_text()
    assert result["report"] == str(run / "report/index.html")
    assert {"Survival", "Value regression", "Decoding", "Linearity"} <= set(result["skipped"])
    assert (
        "only one life" in result["skipped"]["Decoding"] and result["skipped"]["Decoding"] in html
    )
    assert html.count("<img") == USUAL_SECTIONS - len(result["skipped"]) > 12
    assert "<b>" not in html and "<i>" not in html and "&lt;b&gt;" in html
    assert set(pd.read_csv(run / "report/tables/pickups.csv")["look"]) == {"'=1+1", ODD_LOOKS[1]}


def test_a_report_replaces_only_a_report(make_agent, tmp_path, monkeypatch):
    agent = make_agent("default", SMALL)

    def analyze(title, out):
        monkeypatch.setattr(page, "SECTIONS", [s for s in sections.SECTIONS if s.title == title])
        visforage.analyze(agent, out, lives=1, overrides={"time_limit_tics": 8})

    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not part of a report"):
        analyze("Paths", tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"
    analyze("Paths", tmp_path / "new")
    (tmp_path / "new/tables/mine.csv").touch()
    analyze("Standing still", tmp_path / "new")
    left = {path.name for path in (tmp_path / "new/tables").iterdir()}
    assert left == {"mine.csv", "standing_still.csv"}


def test_the_record_command(cli, tmp_path):
    arguments = "record", "--policy", "idle", "--lives", 2, "--frames", "--out", tmp_path
    result = json.loads(cli(*arguments, "--json").stdout)
    assert result == {"recording": str(tmp_path), "lives": 2, "steps": 100}
    assert visforage.load_recording(tmp_path).frames.shape == (100, 60, 80, 3)
    assert "never overwrites" in cli(*arguments, status=2).stderr
