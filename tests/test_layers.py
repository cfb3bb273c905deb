"""import-linter cannot read Cython, so this holds those files to its layers."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_cython_imports_point_down():
    tools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]
    layers = tools["importlinter"]["contracts"][0]["layers"]
    depths = {name: i for i, layer in enumerate(layers) for name in re.findall(r"\w+", layer)}
    imports = {
        (path.relative_to(ROOT / "lbpcore").parts[0].partition(".")[0], imported)
        for suffix in ("pyx", "pxd", "pxi")
        for path in ROOT.glob(f"lbpcore/**/*.{suffix}")
        for imported in re.findall(
            r"^\s*(?:from|c?import) lbpcore(?:\.| c?import )(\w+)", path.read_text(), re.M
        )
    }
    assert ("_walk", "_kernels") in imports
    assert [(a, b) for a, b in imports if a != b and depths[a] >= depths[b]] == []
