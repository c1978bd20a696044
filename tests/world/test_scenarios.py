import json

import numpy as np
import pytest
from PIL import Image

from visforage.errors import InputError
from visforage.world.niche import build_niche
from visforage.world.scenario import load_scenario


def test_built_ins_pair_looks_with_the_published_values():
    values = [10, 20, 30, 40, 50, -5, -10, -15, -20, -25]
    assert load_scenario("mnist").pairs() == list(zip("6789054321", values, strict=True))
    gabors = [look for look, _ in load_scenario("gabors").pairs()]
    assert gabors[0] == gabors[1] and gabors[5] == gabors[6] and len(set(gabors)) == 8
    assert dict(load_scenario("cifar10").pairs())["frog"] == -25


def test_files_stack_and_paths_follow_their_own_file(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a.yaml").write_text(
        "extends: mnist\nsatiety: {start: 50}\nstimuli: {path: digits.npz}"
    )
    (tmp_path / "b.yaml").write_text("extends: base/a.yaml\nsatiety: {ceiling: 70}")
    scenario = load_scenario(tmp_path / "b.yaml", {"poison.initial": 3})
    satiety = scenario.satiety
    assert (satiety.start, satiety.ceiling, satiety.drain_per_tic) == (50, 70, 0.5)
    assert (scenario.poison.initial, scenario.poison.refill_tics) == (3, 60)
    assert scenario.stimuli.path == tmp_path / "base/digits.npz"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_other_editors_read_the_same(tmp_path, encoding):
    path = tmp_path / "niche.yaml"
    path.write_bytes("extends: apples\r\n\r\ndescription: Äpfel\r\n".encode(encoding))
    assert load_scenario(path) == load_scenario("apples", {"description": "Äpfel"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("satiety: {celing: 5}", r"satiety\.celing: unknown setting\. Did you mean 'ceiling'"),
        ("poisons: {}", r"poisons: unknown setting\. Did you mean 'poison'"),
        ("satiety: {drain_per_tic: -1}", r"satiety\.drain_per_tic: -1 is impossible.*at least 0"),
        ("satiety: {start: 150}", r"satiety: start \(150\) is above ceiling.*at most 100"),
        ("satiety: {start: .nan}", r"satiety\.start: .*finite"),
        ("satiety: {start: lots}", r"satiety\.start: .*number.*'lots'"),
        ("satiety: {start: yes}", r"satiety\.start: .*number"),
        ("stimuli: {source: gabor}", r"stimuli\.source: .*Did you mean 'gabors'"),
        ("nourishment: {looks: [redd]}", r"Did you mean 'red'"),
        ("nourishment: {looks: []}", r"nourishment\.looks: .*at least 1"),
        ("nourishment: {classes: 2}", r"nourishment: classes is 2.*at most 1"),
        ("poison: {values: [5]}", r"poison\.values: 5 does not poison"),
        ("arena: {item_range: 9000}", r"arena: item_range reaches into the walls.*7968"),
        ("arena: {item_range: 1}", r"arena\.item_range has room for 8"),
        ("view_bob: true\nview_bob: false", r"'view_bob' is given twice"),
        ("satiety: [1", r"not valid YAML"),
    ],
)
def test_faults_name_the_file_the_field_and_the_fix(tmp_path, text, message):
    (tmp_path / "faulty.yaml").write_text(f"extends: apples\n{text}")
    with pytest.raises(InputError, match=rf"(?s)faulty\.yaml: .*{message}"):
        build_niche(tmp_path / "faulty.yaml")


def test_a_fault_is_traced_to_the_file_that_holds_it(tmp_path):
    (tmp_path / "parent.yaml").write_text("extends: apples\nsatiety: {start: -1}")
    (tmp_path / "child.yaml").write_text("extends: parent.yaml\nsatiety: {ceiling: 90}")
    with pytest.raises(InputError, match=r"parent\.yaml: satiety\.start"):
        load_scenario(tmp_path / "child.yaml")
    (tmp_path / "parent.yaml").write_text("extends: child.yaml")
    with pytest.raises(InputError, match="extends itself"):
        load_scenario(tmp_path / "child.yaml")
    with pytest.raises(InputError, match="Did you mean 'apples'"):
        load_scenario("aples")


def test_the_stage_is_compiled_once_for_the_same_images_and_walls():
    stage = build_niche("apples").stage
    written = stage.stat().st_mtime_ns
    assert build_niche("apples", {"satiety.start": 5}).stage.stat().st_mtime_ns == written
    assert build_niche("apples", {"arena.wall_distance": 2000}).stage != stage


def test_scenario_commands(cli, tmp_path):
    listed = json.loads(cli("scenario", "list", "--json").stdout)
    assert {"apples", "apples-graded", "gabors", "mnist", "cifar10"} <= set(listed["scenarios"])
    shown = json.loads(cli("scenario", "show", "apples", "--json", cwd=tmp_path).stdout)
    assert shown["values"] == {"red": [10, 20, 30, 40, 50], "blue": [-5, -10, -15, -20, -25]}
    red, _, blue = np.asarray(Image.open(tmp_path / shown["sheet"]).convert("RGB"), int).T
    assert (red > blue + 100).any() and (blue > red + 100).any()
    built = json.loads(cli("scenario", "build", "apples-graded", "--json").stdout)
    assert built["images"] == {"training": 10, "held-out": 0}
    assert "Did you mean 'apples'" in cli("scenario", "build", "aples", status=2).stderr


def test_numbers_are_decimal_however_they_are_written(tmp_path):
    file = tmp_path / "padded.yaml"
    file.write_text("extends: apples\nnourishment: {initial: 010, looks: [007]}")
    supply = load_scenario(file).nourishment
    assert (supply.initial, supply.looks) == (10, ("007",))
    file.write_text("extends: apples\ntime_limit_tics: 1:30")
    with pytest.raises(InputError, match=r"time_limit_tics: .*'1:30'"):
        load_scenario(file)
