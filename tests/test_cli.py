import tomllib
from pathlib import Path


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    assert cli("--version").stdout.split() == ["visforage", project["project"]["version"]]
