from pathlib import Path

import pytest

BENCHMARK_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# All but these run in under a minute, as `make quick`.
SLOW = (
    *("method/neural/", "method/entropy/", "method/bayes/test_learning.py", "method/test_auto.py"),
    *("method/test_every_method.py", "method/test_situations.py", "method/test_direct.py"),
    *(
        "method/test_pairwise.py",
        "method/test_direction.py",
        "method/test_slow_causes.py",
        "show/test_report.py",
        "show/test_reading.py",
    ),
    *("show/test_firefox.py", "studies/test_evolve.py", "studies/test_forecast.py", "engine/"),
    *("io/test_derived.py", "io/test_published.py", "result/test_storage.py", "test_docs.py"),
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.relative_to(Path(__file__).parent).as_posix().startswith(SLOW):
            item.add_marker("slow")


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
