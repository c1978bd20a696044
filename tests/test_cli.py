import tomllib
from pathlib import Path


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    assert cli("--version").stdout.split() == ["visforage", project["project"]["version"]]


def test_a_file_that_a_users_code_leaves_open_is_written_at_exit(cli, tmp_path):
    (tmp_path / "log.py").write_text(
        "import visforage\nclass Log(visforage.Mechanism):\n"
        "    file = open('lives.txt', 'w')\n"
        "    def begin(self, life):\n        self.file.write('born')"
    )
    (tmp_path / "niche.yaml").write_text("extends: apples\ncode: {path: log.py, name: Log}")
    cli("evaluate", "--policy", "idle", "--scenario", "niche.yaml", "--lives", 1, cwd=tmp_path)
    assert (tmp_path / "lives.txt").read_text().startswith("born")
