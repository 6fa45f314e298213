import re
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
# These take longest, and mostly repeat a check on more data. `make thorough` runs them.
THOROUGH = re.compile(
    r"(categorical_cause_is_found|forbidden_link_shrink|extreme_units).*\[(gcgan|crvae|clstm)"
    r"|gcgan_finds_exactly_the_henon|a_product_are_found\[gcgan|wide_table_is_screened"
    r"|imperfect_records.*\[(averaged|same-step|noise)|two_drivers_are_told|sensors_of_one_air"
    r"|makes_the_weather\[bikes|neither_fake_nor_hide_a_link\[granger|one_short_scan"
    r"|give_their_graph\[danube"
)


def pytest_collection_modifyitems(items):
    for item in items:
        if THOROUGH.search(item.name):
            item.add_marker("thorough")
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
