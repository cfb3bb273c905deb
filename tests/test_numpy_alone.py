"""What the manual says needs only NumPy works where no other package can be imported."""

import subprocess
import sys
from pathlib import Path

import pytest

import lbpcore as lc

HIDE_OTHER_PACKAGES = """
import sys
from importlib.machinery import PathFinder

class NumpyAlone(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        is_installed = name in {"numpy", "lbpcore", *sys.stdlib_module_names}
        if path or is_installed or name.startswith("_sysconfigdata"):
            return super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = NumpyAlone
"""
START = """
import numpy as np
import lbpcore as lc

images = np.random.default_rng(0).integers(0, 256, (6, 300, 300), np.uint8)
image = images[0]
"""
NATIVE_CALL = """
import ctypes, lbpcore.capi
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p, py_object, pythonapi

def call(name, *arguments):
    pythonapi.PyCapsule_GetName.restype = c_char_p
    pythonapi.PyCapsule_GetPointer.restype = c_void_p
    capsule = py_object(lbpcore.capi.__pyx_capi__[name])
    address = pythonapi.PyCapsule_GetPointer(capsule, pythonapi.PyCapsule_GetName(capsule))
    assert ctypes.CFUNCTYPE(c_int)(address)(*arguments) == 0, name
"""
# Each prints its results, which must be those of a whole installation.
USES = {
    "drop-in": """
for method in ("default", "ror", "uniform", "nri_uniform", "var"):
    print(lc.local_binary_pattern(image, 8, 1, method, workers=-1).sum())
print(lc.multiblock_lbp(image.cumsum(0).cumsum(1), 3, 4, 5, 6))
print(lc.draw_multiblock_lbp(image, 3, 4, 5, 6, 77).sum())
""",
    "descriptors": """
import pickle
classes = lc.LBP, lc.VAR, lc.BSIF, lc.LPQ, lc.CLBP, lc.LTP, lc.LETRIST, lc.MRELBP
combined = [lc.Joint(lc.LBP(), lc.VAR()), lc.Concat(lc.LBP(), lc.LPQ(5))]
filtered = [lc.Prefiltered(lc.LBP(), prefilter) for prefilter in (lc.Median(), lc.TanTriggs())]
choices = [{"grid": 2}, {"window": 64, "step": 32}, {"labels": image // 99}, {"mask": image > 9}]
for descriptor in [*(each() for each in classes), *combined, *filtered]:
    descriptor = pickle.loads(pickle.dumps(descriptor.fitted(images)))
    for regions in choices:
        print(descriptor.histogram(image, norm="l1", workers=-1, **regions).max())
print(lc.LBP().codes(images).sum(), lc.VAR().values(image).max(), lc.lbp_top(images))
lc.show_config()
""",
    "extract": """
print(lc.extract(lc.LBP(), images, grid=2, masks=images > 9))
print(lc.extract(lc.LETRIST(), list(images), workers=2).max(axis=1))
print(lc.extract(lc.LBP(), iter([images[:3], images[3:]]), channel_axis=-3))
print(lc.extract(lc.LBP(), [image, image[:1]], errors="nan"))
""",
    "distances": """
rows = lc.LBP().histogram(images)
for metric in ("chi2", "intersection", "log_likelihood"):
    print(lc.pairwise_distances(rows, metric=metric, workers=-1))
print(lc.hamming_distances(images[:2], images, 8, max_shift=2))
""",
    "native": NATIVE_CALL
    + """
plan, workspace, counts = c_void_p(), c_void_p(), np.zeros(266, np.int64)
call("lbp_plan_named", b"lbp:8,1+bsif:7,8", byref(plan))
call("lbp_workspace_new", plan, byref(workspace))
sizes = map(c_int64, [*image.shape, *image.strides, 0, len(image)])
call("lbp_histogram", plan, workspace, image.ctypes, 1, *sizes, counts.ctypes, c_int64(266))
print(counts)
""",
}


def run(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)


@pytest.mark.parametrize("use", USES)
def test_with_numpy_alone(use):
    alone = run(HIDE_OTHER_PACKAGES + START + USES[use])
    assert alone.returncode == 0, alone.stderr
    assert alone.stdout == run(START + USES[use]).stdout != ""


LOAD_MODELS = """
import sys
for path in PATHS:
    model, workspace = c_void_p(), c_void_p()
    call("lbp_model_load", path, byref(model))
    call("lbp_workspace_new", model, byref(workspace))
print(*{name.partition(".")[0] for name in sys.modules})
"""


def test_native_code_loads_any_model_with_numpy_alone(tmp_path, photo):
    stored = Path(__file__).with_name("stored")
    names = ["model-1", "model-2", "pooled-2", "model-3", "windows-model-3", "one-class-3"]
    paths = [stored / f"{name}.npz" for name in names]
    images = photo.reshape(8, 64, 512)
    models = [lc.train_inspector(images)]
    for metric in ("log_likelihood", "chi2", "intersection", "mahalanobis", "kernel"):
        models.append(lc.train(images, [0, 1] * 4, metric=metric))
    for number, model in enumerate(models):
        paths.append(tmp_path / f"{number}.npz")
        lc.save_model(paths[-1], model)
    script = NATIVE_CALL + LOAD_MODELS.replace("PATHS", repr(list(map(bytes, paths))))
    for result in (run(HIDE_OTHER_PACKAGES + script), run(script)):
        assert result.returncode == 0, result.stderr
        assert {"numpy", "scipy", "sklearn"} & set(result.stdout.split()) == {"numpy"}


def test_other_packages_are_really_hidden():
    assert "No module named 'scipy'" in run(HIDE_OTHER_PACKAGES + "import scipy").stderr
