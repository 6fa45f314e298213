from pathlib import Path

import pytest

BENCHMARK_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public benchmark data, which is not part of the project."""
    if not BENCHMARK_DATA.is_dir():
        pytest.skip("the benchmark data is absent")
    return BENCHMARK_DATA


@pytest.fixture
def command(capsys):
    """Run the command in this process; gives its exit code, standard output and standard error."""
    from lagwise.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return stop.value.code, printed.out, printed.err

    return run
