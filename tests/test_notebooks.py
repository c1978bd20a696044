from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "analysis").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_and_draws(path, tmp_path, briefly):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells), "Commit notebooks without their outputs."
    for cell in cells:
        cell.source = briefly(cell.source)
    NotebookClient(
        notebook,
        timeout=600,
        shutdown_kernel="immediate",
        resources={"metadata": {"path": tmp_path}},
    ).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert any("image/png" in data for data in shown)
    videos = sum("data:video/mp4" in data.get("text/html", "") for data in shown)
    assert videos == sum("Video(" in cell.source for cell in cells)
