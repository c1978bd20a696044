import re
import subprocess
import sys
from pathlib import Path

import pytest

from visforage.brain.spec import BrainSpec, Core, NextIntake, RetinaLayer
from visforage.runs.config import Machine, Recipe, load_agent_spec
from visforage.world.niche import build_niche
from visforage.world.scenario import Arena, Satiety, Supply

ROOT = Path(__file__).parent.parent


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize("name", ["environments", "agents", "training"])
def test_the_python_examples_run(name, tmp_path):
    code = "\n".join(blocks(name, "python"))
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip()


def test_the_yaml_examples_load(tmp_path):
    for name in ("scenarios", "agents"):
        (tmp_path / name).write_text(blocks(name, "yaml")[0])
    assert len(build_niche(tmp_path / "scenarios").sprites["held-out"]["0-low"]) == 10
    assert load_agent_spec(tmp_path / "agents").brain.retina["lgn"].channels == 2


@pytest.mark.parametrize(
    ("name", "groups"),
    [
        ("scenarios", [Satiety, Supply, Arena]),
        ("agents", [BrainSpec, RetinaLayer, Core, Recipe, NextIntake]),
        ("training", [Machine]),
    ],
)
def test_every_setting_is_documented(name, groups):
    fields = [field for group in groups for field in group.model_fields]
    assert [field for field in fields if not re.search(rf"[`.]{field}[`.]", page(name))] == []


def test_the_documented_recipe_is_the_default():
    for field, value in Recipe():
        assert f"| `{field}` | {value} |" in page("agents")


def test_links_lead_somewhere():
    for file in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", file.read_text(encoding="utf-8")):
            assert (file.parent / target).exists(), (file.name, target)
