"""Importing, instruction sets, threads, forks and Ctrl-C."""

import inspect
import os
import re
import subprocess
import sys
import sysconfig
import textwrap
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lbpcore as lc
from lbpcore._kernels import dispatch
from lbpcore._util import machine, threads

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def test_import_loads_nothing_heavy():
    result = python(
        "import sys, lbpcore; lbpcore.LBP().histogram([[0] * 3] * 3); print(*sys.modules)"
    )
    loaded = {name.partition(".")[0] for name in result.stdout.split()}
    assert "lbpcore" in loaded
    assert not loaded & {"scipy", "sklearn", "PIL", "tifffile", "imagecodecs", "tqdm", "matplotlib"}


def test_every_public_name_exists():
    assert all(hasattr(lc, name) for name in dir(lc))
    assert not hasattr(lc, "lbp")


@pytest.mark.parametrize("name", ["baseline", "avx2", "avx512", "sse9"])
def test_forcing_an_instruction_set(name):
    result = python("import lbpcore; lbpcore.show_config()", LBPCORE_ISA=name)
    if name in ("baseline", *dispatch.supported):
        assert f"instruction set: {name}\n" in result.stdout
    else:
        problem = "unknown" if name == "sse9" else "not supported"
        assert f"LBPCORE_ISA='{name}' is {problem}" in result.stderr


def test_workers(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(9), raising=False)
    monkeypatch.setattr(machine, "cpu_quota", lambda: 6)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert [threads.resolve(w) for w in (None, 1, 9, -1, -2, -7)] == [1, 1, 9, 6, 5, 1]
    for limit, expected in [("4", 4), ("2,1", 2), ("99", 6), ("", 6), ("0", 6)]:
        monkeypatch.setenv("OMP_NUM_THREADS", limit)
        assert threads.resolve(-1) == expected
    for bad in (0, 1.5, "2"):
        with pytest.raises((ValueError, TypeError), match=r"^workers"):
            threads.resolve(bad)


@pytest.mark.parametrize(
    ("line", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 0),
        ("4:cpu:/hidden", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 0),
    ],
)
def test_the_cpu_quota_of_a_control_group(tmp_path, line, files, expected):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": line}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine.cpu_quota(tmp_path) == expected


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "1000000"}),
        ("0::/", {"memory.max": "1000000"}),
        ("4:memory:/docker/1", {"memory/memory.limit_in_bytes": "1000000"}),
    ],
)
def test_memory_heeds_a_control_group(tmp_path, line, files):
    assert machine.memory(tmp_path) > 10**8
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": f"5:cpu:/other\n{line}"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine.memory(tmp_path) == 10**6


if sysconfig.get_config_var("Py_GIL_DISABLED"):

    def test_the_gil_stays_off():
        code = "import sys, lbpcore as lc; lc.LETRIST, lc.capi; print(sys._is_gil_enabled())"
        assert python(code).stdout == "False\n"


def test_type_checkers_see_every_public_name():
    seen = re.findall(r"from lbpcore\.(\S+) import (\w+) as \2$", inspect.getsource(lc), re.M)
    assert {name: module for module, name in seen} == lc._MODULES | {"__version__": "_util.version"}


def test_one_descriptor_serves_many_threads(photo):
    descriptor = lc.Joint(lc.CLBP(4), lc.BSIF(3, 5))
    images = [photo[i:, : 500 - 9 * i] for i in range(24)]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(descriptor.histogram, images))
    np.testing.assert_array_equal(found, [descriptor.histogram(image) for image in images])


def test_an_error_on_any_thread_reaches_the_caller():
    for row in (0, 999):
        image = np.zeros((1000, 50))
        image[row, 9] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            lc.LBP().histogram(image, workers=4)


@posix_only
def test_threads_work_in_a_forked_child():
    result = python("""
        import os, numpy as np, lbpcore as lc
        image = np.random.default_rng(0).integers(0, 256, (2000, 2000), np.uint8)
        expected = lc.LBP().histogram(image, workers=2)
        if os.fork() == 0:
            os._exit(7 * np.array_equal(lc.LBP().histogram(image, workers=2), expected))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert result.stdout == "7\n"


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "lbp.histogram(endless)",
        "lbp.histogram(endless, workers=3)",
        "lc.extract(lbp, [endless] * 9, workers=2)",
    ],
)
def test_ctrl_c_stops_an_endless_call(call):
    result = python(f"""
        import os, signal, threading, numpy as np, lbpcore as lc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        lbp, endless = lc.LBP(1024, 9), np.broadcast_to(np.uint8(1), (10**6, 10**6))
        lc.extract
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert result.stdout == "stopped\n"


@pytest.mark.parametrize("regions", [{}, {"grid": 8}, {"window": 64, "step": 32, "norm": "l1"}])
def test_a_histogram_makes_no_copy_of_the_image(regions):
    image = np.broadcast_to(np.arange(4000, dtype=">f4"), (6000, 4000))
    tracemalloc.start()
    result = lc.LBP(border="mirror").histogram(image, mask=np.arange(4000) > 9, **regions)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - result.nbytes < image.size / 2


@pytest.mark.huge
def test_more_than_2_31_pixels(photo):
    image = np.tile(photo, (92, 92))
    assert image.size > 2**31
    lbp = lc.LBP(border="wrap")
    np.testing.assert_array_equal(lbp.histogram(image, workers=-1), 92**2 * lbp.histogram(photo))
    tiles = lbp.codes(image, workers=-1).reshape(92, 512, 92, 512)
    assert all((row == lbp.codes(photo)[:, None]).all() for row in tiles)


@pytest.mark.huge
def test_one_row_of_more_than_2_31_pixels():
    row = np.zeros((1, 2**31 + 99), np.uint8)
    row[0, -5] = 1
    codes = lc.LBP(4, 1, "raw", border="nearest").codes(row)
    assert codes[0, -7:].tolist() == [15, 15, 10, 15, 15, 15, 15]
    assert codes[0, :-5].min() == 15


@pytest.mark.huge
@pytest.mark.parametrize("mapping", ["riu2", "raw"])
def test_more_than_2_32_counts_in_a_bin(mapping):
    flat, lbp = np.broadcast_to(np.uint8(3), (66_002, 66_002)), lc.LBP(8, 1, mapping)
    assert lbp.histogram(flat).max() == 66_000**2 > 2**32
    assert lbp.histogram(flat, norm="l2", workers=-1).max() == 1
