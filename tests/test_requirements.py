"""Packages that lack wheels somewhere are left out by markers, which lock files understand."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

SETTINGS = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())


def required(lines, **environment):
    """Name the packages and the extras that apply in an environment."""
    applying = [
        r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(environment)
    ]
    return {name for each in applying for name in (each.name, *each.extras)}


def test_simplejpeg_is_required_only_where_it_has_wheels():
    lines = SETTINGS["tool"]["lbpcore"]["dependencies"]
    assert "simplejpeg" in required(lines, python_version="3.14")
    assert "simplejpeg" not in required(lines, python_version="3.15")


def test_only_intel_macs_are_tested_without_numba():
    lines = SETTINGS["project"]["optional-dependencies"]["test"]
    assert "numba" not in required(lines, sys_platform="darwin", platform_machine="x86_64")
    assert "numba" in required(lines, sys_platform="darwin", platform_machine="arm64")
    assert "numba" in required(lines, sys_platform="linux", platform_machine="x86_64")
