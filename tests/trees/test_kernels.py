import os
import subprocess
import sys
import threading

import numba
import pytest

from rulegen.trees.kernels import in_parallel

CALLEE = """
from rulegen.trees.kernels import subroutine

@subroutine
def step(number):
    return number + {}
"""

CALLER = """
from callee import step
from rulegen import progress
from rulegen.trees.kernels import kernel

@kernel
def twice(number):
    return step(step(number))

stages, stage = set(), progress.stage
progress.stage = lambda text: stages.add(text.split()[0]) or stage(text)
print(twice(0), *stages)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)

    def run(step, **variables):
        (tmp_path / "callee.py").write_text(CALLEE.format(step))
        inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        return subprocess.check_output(command, env=inherited | variables, text=True).strip()

    return run


def test_a_kernel_compiles_once_and_again_when_a_subroutine_changes(run):
    assert [run(1), run(1), run(5)] == ["2 Compiling", "2", "10 Compiling"]


def test_kernels_run_where_nothing_can_be_cached(run, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops even the superuser
    assert run(1, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "2 Compiling"


def test_tasks_keep_their_order_and_inner_tasks_stay_on_their_thread(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    meeting = threading.Barrier(2, timeout=30)

    def outer(number):
        meeting.wait()
        inner = in_parallel(lambda _: threading.get_ident(), range(3))
        return number, set(inner) == {threading.get_ident()}

    assert in_parallel(outer, range(4)) == [(number, True) for number in range(4)]
