from pathlib import Path

import pytest

BENCHMARK_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public benchmark data, which is not part of the project."""
    if not BENCHMARK_DATA.is_dir():
        pytest.skip("the benchmark data is absent")
    return BENCHMARK_DATA
