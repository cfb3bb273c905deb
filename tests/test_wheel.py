"""Build the sdist, a wheel from it, and the native examples against that, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from skimage import data
from sklearn.pipeline import make_pipeline

import lbpcore as lc

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """Give a folder with the sdist and the wheel: LBPCORE_DIST, or else a new one."""
    if "LBPCORE_DIST" in os.environ:
        return Path(os.environ["LBPCORE_DIST"])
    folder = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def site(dist, tmp_path_factory):
    """Unpack the wheel, and give the folder."""
    folder = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture
def run(site, tmp_path):
    """Run a program among copies of the examples, with the wheel first on Python's path."""
    shutil.copytree(ROOT / "docs/examples", tmp_path, dirs_exist_ok=True)
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])

    def run(*command, **environment):
        environment = os.environ | {"PYTHONPATH": path} | environment
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert run(sys.executable, "-c", "import lbpcore; print(lbpcore.__file__)").startswith(
        str(site)
    )
    return run


@pytest.fixture
def model(tmp_path):
    """Train on strips of two textures, and save the model as model.npz."""
    strips = np.concatenate([data.brick(), data.grass()]).reshape(16, 64, 512)
    classifier = lc.HistogramClassifier("chi2", max_distance=0.1, unknown="unknown")
    model = make_pipeline(lc.TextureFeatures(lc.CLBP(), grid=(1, 2)), classifier)
    lc.save_model(tmp_path / "model.npz", model.fit(strips[::2], np.repeat(["brick", "grass"], 4)))
    return model


def test_the_sdist_has_every_source(dist):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        packed = {name.partition("/")[2] for name in sdist.getnames()}
    patterns = ["lbpcore/**/*.py", "lbpcore/**/*.py[xi]", "lbpcore/**/*.px[di]", "tools/*.py"]
    sources = {path.relative_to(ROOT).as_posix() for p in patterns for path in ROOT.glob(p)}
    assert "lbpcore/capi.pyx" in sources
    assert sources - packed == set()


def test_the_wheel_is_complete(site, run):
    stubs = {path.relative_to(ROOT) for path in ROOT.glob("lbpcore/**/*.pyi")}
    others = ["py.typed", "capi.pxd", "include/lbpcore.h", "data/banks.npz", "data/CREDITS.md"]
    for path in [*stubs, *(Path("lbpcore", name) for name in others)]:
        assert (site / path).is_file()
    for module in site.rglob("*" + sysconfig.get_config_var("EXT_SUFFIX")):
        assert module.with_name(module.name.partition(".")[0] + ".pyi").is_file()
    assert "Accuracy" in run(sys.executable, "-m", "lbpcore", "demo")


def test_the_cython_and_c_extensions(run, model):
    run(sys.executable, "setup.py", "build_ext", "--inplace")
    program = """if True:
        import c_example, cython_example, lbpcore as lc, numpy as np, pytest
        images = np.random.default_rng(0).integers(0, 9, (5, 40, 50), np.uint8)
        for descriptor in (lc.BSIF(), lc.LTP()):
            found = cython_example.histograms(descriptor, images[:, ::-1], 2)
            np.testing.assert_array_equal(found, descriptor.histogram(images[:, ::-1], grid=2))
        image, out = images[0] / np.float32(7), np.zeros((40, 50))
        cython_example.variance(image, out)
        np.testing.assert_array_equal(out, lc.VAR(border="reflect").values(image))
        with pytest.raises(ValueError, match="size"):
            cython_example.variance(image, out[1:])
        with pytest.raises(ValueError, match="null"):
            cython_example.variance(image, None)
        expected = lc.LBP(8, 1, "u2").codes(images[0])
        assert c_example.codes(images[0].tobytes(), 50) == expected.tobytes()
        model, mask = lc.load_model("model.npz"), images[1] > 3
        rows = lc.extract(lc.CLBP(), images[:1], grid=(1, 2), masks=[mask])
        found = cython_example.distances_by_class(b"model.npz", images[0], mask.view("u1"))
        expected = dict(zip(model.classes_, model[1].class_distances(rows)[0]))
        assert found == pytest.approx(expected, rel=1e-4)
        with pytest.raises(ValueError, match="absent.npz"):
            cython_example.distances_by_class(b"absent.npz", images[0])
        print("equal")
    """
    assert run(sys.executable, "-c", program) == "equal\n"


def test_the_embedding_program_through_cmake(run, model, tmp_path, capfd):
    config = sysconfig.get_config_vars()
    library = f"libpython{config['LDVERSION']}.*"
    if not any(any(Path(config[folder]).glob(library)) for folder in ("LIBDIR", "LIBPL")):
        pytest.skip("this Python has no library to embed")
    if subprocess.run("cmake --version && c++ --version", shell=True).returncode:
        pytest.skip("needs CMake and a C++ compiler")
    folder = run(sys.executable, "-m", "lbpcore", "--cmake-dir").strip()
    settings = f"-Dlbpcore_DIR={folder}", f"-DPython_EXECUTABLE={sys.executable}"
    run("cmake", "-B", "build", *settings, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror")
    run("cmake", "--build", "build")
    frames = np.concatenate([data.brick(), data.camera(), data.grass()]).reshape(24, 64, 512)
    frames.tofile(tmp_path / "frames.raw")

    def inspect(name):
        return run(
            "build/embed_example", name, "frames.raw", "64", "512", PYTHONHOME=sys.base_prefix
        )

    verdicts = inspect("model.npz").split()
    assert verdicts == model.predict(frames).tolist()
    assert set(verdicts) == {"brick", "grass", "unknown"}
    with pytest.raises(subprocess.CalledProcessError, match="exit status 1"):
        inspect("absent.npz")
    assert "No such file or directory: 'absent.npz'" in capfd.readouterr().err


def test_the_numba_function(run):
    printed = run(sys.executable, "-c", "from numba_example import counts; print(counts.sum())")
    assert int(printed) == 100 * 62 * 62


def test_an_unbuilt_clone_says_what_to_do(tmp_path):
    shutil.copytree(
        ROOT / "lbpcore", tmp_path / "lbpcore", ignore=shutil.ignore_patterns("*.so", "*.pyd")
    )
    command = [sys.executable, "-S", "-c", "import lbpcore"]
    assert (
        "pip install -e ."
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )
