"""C and Cython extensions, built against lbpcore as it is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lbpcore as lc

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def python(folder, *words, **environment):
    command = [sys.executable, *words]
    environment = os.environ | environment
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=300)


def build(folder, name, sources, include, *flags):
    flags = [] if sys.platform == "win32" else ["-Werror", *flags]
    module = f"Extension({name!r}, {sources}, [{str(include)!r}], extra_compile_args={flags})"
    script = f"from setuptools import *; setup(py_modules=[], ext_modules=[{module}])"
    python(folder, "-c", script, "build_ext", "--inplace")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_binary_built_against_an_older_version_runs(tmp_path, version):
    shutil.copy(ROOT / "docs/examples/c_example.c", tmp_path)
    build(tmp_path, "c_example", ["c_example.c"], ROOT / f"tests/stored/include-{version}")
    script = "import c_example; print(*c_example.codes(bytes(range(60)), 10))"
    expected = lc.LBP(8, 1, "u2").codes(np.arange(60).reshape(6, 10))
    assert list(map(int, python(tmp_path, "-c", script).split())) == expected.ravel().tolist()


CLASSIFYING = """
#include <lbpcore.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "classifying"};
PyMODINIT_FUNC PyInit_classifying(void)
{
    lbp_model model = NULL;
    lbp_workspace workspace = NULL;
    uint8_t image[40 * 50];
    double distances[9];
    for (int i = 0; i < 40 * 50; i++)
        image[i] = (uint8_t)(i * i % 251);
    if (lbp_import() || lbp_model_load(getenv("MODEL"), &model)
        || lbp_workspace_new(model, &workspace)
        || lbp_class_distances(model, workspace, image, LBP_UINT8, 40, 50, 50, 1, 1, 0, NULL, 0, 0,
                               distances, lbp_n_classes(model)))
        return NULL;
    printf("%d %d %.9g", LBP_VERSION, lbp_version(), distances[0]);
    return PyModule_Create(&definition);
}
"""


def test_a_binary_built_against_version_3_classifies(tmp_path):
    (tmp_path / "classifying.c").write_text(CLASSIFYING)
    build(tmp_path, "classifying", ["classifying.c"], ROOT / "tests/stored/include-3")
    image = (np.arange(40 * 50) ** 2 % 251).astype(np.uint8).reshape(40, 50)
    for name in ("model-1.npz", "windows-model-3.npz"):
        path = ROOT / "tests/stored" / name
        printed = python(tmp_path, "-c", "import classifying", MODEL=str(path))
        expected = 3, 4, lc.load_model(path).class_distances([image])[0, 0]
        assert tuple(map(float, printed.split())) == pytest.approx(expected, rel=1e-4)


@pytest.fixture(scope="module")
def exiting(tmp_path_factory):
    """Build exiting.cpp, and give its folder."""
    if not shutil.which("c++") or sys.platform == "win32":
        pytest.skip("needs a C++ compiler, and a system where threads outlive static objects")
    folder = tmp_path_factory.mktemp("exiting")
    shutil.copy(Path(__file__).with_name("exiting.cpp"), folder)
    build(folder, "exiting", ["exiting.cpp"], lc.get_include(), "-std=c++11")
    return folder


@pytest.mark.parametrize(
    ("how", "printed"),
    [
        ("static", ""),
        ("thread_local", ""),
        ("joined with the GIL", "joined\n"),
        ("joined during shutdown", "joined\n"),
        ("joined after shutdown", "joined\n"),
        ("exit() with the GIL", "joined\n"),
        ("making during shutdown", "joined\n"),
        ("making after shutdown", "36: Python is shutting down, or has shut down\n"),
    ],
)
def test_destructors_neither_crash_nor_hang(exiting, how, printed):
    assert python(exiting, "-c", "import exiting", HOW=how) == printed


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads(exiting):
    script = """if True:
        import atexit, os
        atexit.register(os._exit, 0)  # it runs after lbpcore's own; the child has no thread to join
        import exiting
        for _ in range(10):
            if not os.fork():
                raise SystemExit
            print(os.wait()[1], flush=True)
    """
    assert python(exiting, "-c", script, HOW="making during a fork") == "0\n" * 10


OTHER_FILE = """
#include <lbpcore.h>
int make_a_plan(void)
{
    lbp_plan plan = NULL;
    int status = lbp_plan_lbp(8, 1, "u2", "valid", &plan);
    lbp_plan_free(plan);
    return status;
}
"""
MAIN_FILE = """
#include <lbpcore.h>
int make_a_plan(void);
static int without_the_gil(void)
{
    int status;
    Py_BEGIN_ALLOW_THREADS
    status = make_a_plan();
    Py_END_ALLOW_THREADS
    return status;
}
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "two"};
PyMODINIT_FUNC PyInit_two(void)
{
    int before = without_the_gil(), first = FIRST_CALL;
    printf("%d %d %d", before == LBP_NOT_IMPORTED, first, without_the_gil());
    return PyModule_Create(&definition);
}
"""


@pytest.mark.parametrize("first_call", ["lbp_import()", "make_a_plan()"])
def test_a_file_that_does_not_import_works_or_gets_a_status(tmp_path, first_call):
    (tmp_path / "main.c").write_text(MAIN_FILE.replace("FIRST_CALL", first_call))
    (tmp_path / "other.c").write_text(OTHER_FILE)
    build(tmp_path, "two", ["main.c", "other.c"], lc.get_include())
    assert python(tmp_path, "-c", "import two") == "1 0 0"


def test_cython_finds_the_interface_and_its_conveniences(tmp_path):
    (tmp_path / "user.pyx").write_text(
        "cimport lbpcore.capi as lbp\n"
        "from libc.stdint cimport int32_t, int64_t, uint8_t\n"
        "def count(uint8_t[:, :] image, int32_t[:, :] labels, int64_t[:, ::1] counts):\n"
        "    cdef lbp.lbp_plan plan = NULL\n"
        "    cdef lbp.lbp_workspace workspace = NULL\n"
        "    lbp.check(lbp.lbp_plan_named('lbp:2,1', &plan))\n"
        "    lbp.check(lbp.lbp_workspace_new(plan, &workspace))\n"
        "    lbp.check(lbp.add_labels(plan, workspace, image, labels, counts[:2]))\n"
        "    lbp.check(lbp.add_histogram(plan, workspace, image, counts[2]))\n"
    )
    python(tmp_path, "-m", "Cython.Build.Cythonize", "-i", "user.pyx")
    call = "user.count(np.zeros((5, 5), 'u1'), np.eye(5, dtype='i4'), n := np.zeros((3, 4), 'i8'))"
    assert (
        python(tmp_path, "-c", f"import user, numpy as np; {call}; print(n[:, 2])") == "[6 3 9]\n"
    )


def test_the_cython_example_maps(tmp_path, photo):
    shutil.copy(ROOT / "docs/examples/cython_example.pyx", tmp_path)
    python(tmp_path, "-m", "Cython.Build.Cythonize", "-i", "cython_example.pyx")
    model = lc.train_inspector([photo[:64, :64], photo[64:128, :64]], descriptor="lbp")
    lc.save_model(tmp_path / "m.npz", model)
    np.save(tmp_path / "image.npy", photo[:150, :250])
    script = """if True:
        import cython_example, numpy as np
        np.save("map.npy", cython_example.texture_map(b"m.npz", np.load("image.npy")))
    """
    python(tmp_path, "-c", script)
    expected = lc.predict_map(model, photo[:150, :250])
    np.testing.assert_allclose(np.load(tmp_path / "map.npy"), tuple(expected), rtol=1e-4)
