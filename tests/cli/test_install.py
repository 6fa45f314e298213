"""What the package asks for when it is installed."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
NEEDED = {one.name: one for one in map(Requirement, PROJECT["project"]["dependencies"])}


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [("darwin", "x86_64", False), ("darwin", "arm64", True), ("linux", "x86_64", True)],
)
def test_jax_is_asked_for_only_where_it_has_a_wheel(system, machine, has_wheel):
    platform = {"sys_platform": system, "platform_machine": machine}
    assert NEEDED["jax"].marker.evaluate(platform) == has_wheel


@pytest.mark.parametrize(("name", "version"), [("pyarrow", "16.1"), ("typer", "0.15.4")])
def test_versions_that_are_known_to_fail_are_ruled_out(name, version):
    assert version not in NEEDED[name].specifier
