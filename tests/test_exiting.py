import os
import subprocess
import sys

import pytest


def test_a_dqn_runs_without_pytorchs_compiler(cli):
    profiled = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = cli("simulate", "double-loop", "--model=dqn", "--steps=5", env=profiled)
    imported = done.stderr.split()
    assert "torch.optim" in imported and "torch._dynamo" not in imported


def test_a_command_that_loaded_triton_exits_in_silence():
    code = "import triton; from visforage.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True)
    if "No module named 'triton'" in done.stderr:
        pytest.skip("This build of PyTorch has no Triton")
    assert (done.returncode, done.stderr) == (0, "")
