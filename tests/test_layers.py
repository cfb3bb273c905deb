"""import-linter cannot read Cython, so this holds those files to its layers."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_python_reaches_compiled_modules_through_their_package():
    compiled = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts) for p in ROOT.glob("lbpcore/**/*.pyx")
    }
    strays = [
        (path.name, module)
        for path in ROOT.glob("lbpcore/**/*.py")
        for module in re.findall(r"from (lbpcore\.\w+\.[\w.]+) import", path.read_text())
        if module in compiled and module.split(".")[1] not in (*path.parts, "_kernels")
    ]
    assert "lbpcore._walk.plan" in compiled
    assert strays == []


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
