import signal
import subprocess
import sys

import pandas as pd
import pytest

import lagwise
from lagwise.engine.checkpoint import FOLDER

DIE_AT_THE_FOURTH_BLOCK = """
import os, signal, sys
import lagwise

fit_block = lagwise.Auto.fit_block

def dying(self, task, shared, effects):
    if effects[0] == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return fit_block(self, task, shared, effects)

lagwise.Auto.fit_block = dying
lagwise.discover(lagwise.simulate("var", series=6).data, out=sys.argv[1], jobs=1)
"""


@pytest.fixture(scope="module")
def table():
    return lagwise.simulate("var", series=6).data


@pytest.fixture(scope="module")
def killed_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("killed")
    process = subprocess.run([sys.executable, "-c", DIE_AT_THE_FOURTH_BLOCK, out])
    assert process.returncode == -signal.SIGKILL
    return {path.name: path.read_bytes() for path in (out / FOLDER).iterdir()}


@pytest.fixture
def out(killed_run, tmp_path):
    (tmp_path / FOLDER).mkdir()
    for name, content in killed_run.items():
        (tmp_path / FOLDER / name).write_bytes(content)
    return tmp_path


def resumed(result):
    return [note for note in result.notes if note.startswith("Resumed")]


def test_a_killed_run_resumes_to_the_same_result(table, out):
    result, fresh = lagwise.discover(table, out=out), lagwise.discover(table)
    assert "3 of 6 blocks" in resumed(result)[0]
    pd.testing.assert_frame_equal(lagwise.load(out).pairs, fresh.pairs, check_exact=True)
    pd.testing.assert_frame_equal(result.details.terms, fresh.details.terms)
    assert not (out / FOLDER).exists()


@pytest.mark.parametrize(
    "change",
    [
        *({"seed": 1}, {"max_lag": 2}, {"alpha": 0.1}, {"adjust": False}),
        *({"forbid": [("x1", "x2")]}, {"method": lagwise.Auto(nonlinear=False)}),
    ],
)
def test_blocks_of_other_settings_are_never_used(table, out, change):
    assert not resumed(lagwise.discover(table, out=out, **change))


def test_blocks_of_other_data_are_never_used(table, out):
    edited = table.copy()
    edited.iloc[500, 5] += 1e-9
    assert not resumed(lagwise.discover(edited, out=out))


def test_a_damaged_block_is_fitted_again(table, out):
    block = next((out / FOLDER).iterdir())
    block.write_bytes(block.read_bytes()[:200])
    assert "2 of 6 blocks" in resumed(lagwise.discover(table, out=out))[0]
