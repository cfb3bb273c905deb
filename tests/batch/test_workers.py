"""Work reaches several threads or processes, and survives them."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import probes
import psutil
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import lbpcore as lc
from lbpcore._extraction import describing
from lbpcore._readers import opening
from lbpcore._scheduling import processes
from lbpcore._scheduling.budget import Budget
from lbpcore._scheduling.pace import Pace
from lbpcore._sources import watching

NAMES = [f"{i}.png" for i in range(16)]
LBP = lc.LBP(8, 1, "raw")


@pytest.fixture(autouse=True)
def images(photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = np.array([photo[20 * i :][:40, :40] for i in range(len(NAMES))])
    for name, image in zip(NAMES, images, strict=True):
        Image.fromarray(image).save(name)
    return images


@pytest.fixture
def every_batch_is_long(monkeypatch):
    monkeypatch.setattr(Pace, "suits_processes", True)


@pytest.fixture
def starts(monkeypatch):
    """Record the attempts to start processes, and have them fail."""
    attempts = []
    monkeypatch.setattr(processes, "start", lambda n_workers, work: attempts.append(n_workers))
    return attempts


def meet_in_threads(monkeypatch, is_heavy):
    """Make the first two heavy images that threads open wait for each other."""
    barrier, met = threading.Barrier(2, timeout=20), set()

    def open_file(source, *arguments, original=opening.open_file):
        is_helper = threading.current_thread() is not threading.main_thread()
        if is_heavy(source) and is_helper and len(met) < 2:
            met.add(threading.get_ident())
            barrier.wait()
        return original(source, *arguments)

    monkeypatch.setattr(opening, "open_file", open_file)
    return met


def test_large_files_after_small_ones_reach_two_threads(photo, monkeypatch, starts):
    Image.fromarray(np.tile(photo, (2, 2))).save("large.png")
    met = meet_in_threads(monkeypatch, lambda source: source == "large.png")
    found = lc.extract(LBP, NAMES * 20 + ["large.png"] * 12, workers=2, norm=None)
    assert_array_equal(found[-12:], [LBP.histogram(np.tile(photo, (2, 2)))] * 12)
    assert (len(met), starts) == (2, [])


@pytest.mark.parametrize("as_given", [list, np.array, iter])
def test_arrays_reach_two_threads(photo, monkeypatch, as_given, starts):
    barrier, met = threading.Barrier(2, timeout=20), set()

    def spy(*arguments, original=describing.Describer.rows_of_small_images):
        if threading.current_thread() is not threading.main_thread() and len(met) < 2:
            met.add(threading.get_ident())
            barrier.wait()
        return original(*arguments)

    monkeypatch.setattr(describing.Describer, "rows_of_small_images", spy)
    lc.extract(lc.LBP(16, 2), as_given([photo] * 60), workers=2)
    assert (len(met), starts) == (2, [])


def pace_after(count, *seconds_each):
    pace = Pace(count, 0)
    for seconds in seconds_each:
        pace.note(Budget(n_sources=10, n_opened=10, seconds=10 * seconds))
    return pace.suits_threads, pace.suits_processes


def test_the_pace_picks_threads_for_slow_images_and_processes_for_long_jobs():
    assert pace_after(10**6) == (False, False)
    assert pace_after(3000, 1e-4, 1e-4) == (False, False)
    assert pace_after(10**5, 1e-4, 1e-4) == (False, True)
    assert pace_after(300, 1e-2, 1e-2) == (True, False)
    assert pace_after(10**4, 1e-2, 1e-2) == (True, True)
    assert pace_after(3000, 0.2) == (True, False)  # Loading the decoders took that long.
    assert pace_after(3000, 0.2, 1e-4) == (False, False)


def test_only_files_or_small_bytes_ask_for_processes(images, starts, every_batch_is_long):
    lc.extract(LBP, images, workers=2)
    lc.extract(LBP, [Path("0.png").read_bytes() + bytes(1 << 19)] * 3, workers=2)
    assert not starts
    for source in ("0.png", Path("0.png").read_bytes()):
        lc.extract(LBP, [source] * 3, workers=3)
        assert starts.pop() == 3


@pytest.mark.parametrize("case", ["one mask", "future dates", "stack", "tiny first"])
def test_nothing_keeps_a_batch_on_one_thread(photo, monkeypatch, starts, case):
    large = np.tile(photo, (2, 2))
    tifffile.imwrite("stack.tif", np.stack([large] * 12))
    tifffile.imwrite("large.tif", large)
    os.utime("large.tif", (time.time() + 3600 * (case == "future dates"),) * 2)
    while watching.has_changed_since(os.stat("large.tif"), time.time_ns()):
        time.sleep(0.01)
    sources = {
        "one mask": (lc.Source("large.tif", mask="large.tif") for _ in range(12)),
        "future dates": iter(["large.tif"] * 12),
        "stack": ["stack.tif"],
        "tiny first": [photo[:32, :32], *[large] * 12],
    }[case]
    barrier, met = threading.Barrier(2, timeout=20), set()

    def meet(original):
        def spy(*arguments):
            if threading.current_thread() is not threading.main_thread() and len(met) < 2:
                met.add(threading.get_ident())
                barrier.wait()
            return original(*arguments)

        return spy

    for name in "row_of", "rows_of_small_images":
        monkeypatch.setattr(describing.Describer, name, meet(getattr(describing.Describer, name)))
    with lc.extract_to("out.npz", lc.LETRIST(), sources, workers=2) as table:
        expected = lc.LETRIST().histogram(large, mask=large if case == "one mask" else None)
        np.testing.assert_allclose(table.features[-12:], [3 * expected / expected.sum()] * 12, 1e-6)
    assert len(met) == 2


def test_workers_import_nothing_from_the_working_folder(tmp_path):
    for name in "random", "copy", "signal", "joblib", "multiprocessing":
        Path(f"{name}.py").write_text("open('ran', 'w').close()")
    os.mkdir("program")
    Path("program/script.py").write_text(f"""
import os, sys
os.chdir({str(tmp_path)!r})
sys.path.insert(0, {str(Path(probes.__file__).parent)!r})
import lbpcore as lc, probes
from lbpcore._scheduling.pace import Pace
Pace.suits_processes = True
before = dict(os.environ)
lc.extract(lc.LBP(), list(map(probes.Meeting, {NAMES})), workers=2)
assert os.environ["PYTHONPATH"] == before["PYTHONPATH"] and "PYTHONSAFEPATH" not in os.environ
""")
    path = {"PYTHONPATH": os.pathsep.join([".", str(Path(lc.__file__).parents[1])])}
    subprocess.check_call([sys.executable, "script.py"], cwd="program", env=os.environ | path)
    assert len(list(Path().glob("worker*"))) == 2
    assert not Path("ran").exists()


def test_two_processes_give_the_same_rows_and_pass_on_warnings(images, every_batch_is_long):
    class Mine(lc.LBP):
        pass

    sources = [probes.Meeting(name) for name in NAMES]
    sources[3] = probes.Noisy(NAMES[3])
    sources[9] = Path(NAMES[9]).read_bytes()
    with pytest.warns(FutureWarning, match="from a worker"):
        found = lc.extract(Mine(8, 1, "raw"), sources, masks=images > 200, grid=3, workers=2)
    assert_array_equal(found, lc.extract(LBP, images, masks=images > 200, grid=3, workers=1))
    assert not multiprocessing.active_children()


def test_processes_fit_as_one_thread_does(images, every_batch_is_long):
    sources = [probes.Meeting(name) for name in NAMES]
    assert lc.VAR().fitted(sources, workers=2) == lc.VAR().fitted(images)
    assert len(list(Path().glob("worker*"))) == 2


def test_a_file_that_kills_its_worker_is_the_only_one_to_fail(images, every_batch_is_long):
    sources = [*NAMES]
    sources[6] = probes.Deadly(NAMES[6])
    sources[15] = probes.DeadlyOnce(NAMES[15])
    with lc.extract_to("out.npz", LBP, sources, errors="skip", workers=2) as table:
        assert table.skipped == [
            ("6.png", "6.png: it killed the worker process that was reading it")
        ]
        assert_array_equal(table.features, lc.extract(LBP, np.delete(images, 6, axis=0)))
    assert Path("died").exists()


def test_workers_keep_pillows_limit_and_do_not_blame_a_bug(monkeypatch, every_batch_is_long):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    sources = [*NAMES[:-1], probes.Buggy(NAMES[-1])]
    with pytest.warns(UserWarning, match="MAX_IMAGE_PIXELS"), pytest.raises(LookupError):
        lc.extract(LBP, sources, errors="nan", workers=2)


@pytest.mark.parametrize("error", [TypeError, ValueError])
def test_a_bug_is_not_a_bad_file(monkeypatch, error):
    def broken(*_):
        raise error("a bug")

    monkeypatch.setattr(describing.Describer, "rows_of", broken)
    with pytest.raises(error, match=r"^a bug$"):
        lc.extract_to("out.npz", LBP, NAMES, window=20, errors="skip")


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (sys, "frozen", True),
        (sys, "orig_argv", []),
        (sys, "executable", "blender"),
        (multiprocessing, "parent_process", object),
    ],
)
def test_a_frozen_embedded_or_worker_interpreter_starts_none(monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, value, raising=False)
    assert processes.start(2, None) is None


def test_an_executor_takes_the_place_of_the_workers(images, monkeypatch):
    met = meet_in_threads(monkeypatch, lambda source: True)
    with ThreadPoolExecutor(2) as executor:
        found = lc.extract(LBP, NAMES, executor=executor, workers=1)
        assert executor.submit(len, met).result() == 2  # It is still open.
    assert_array_equal(found, lc.extract(LBP, images))
    with pytest.raises(TypeError, match="executor"):
        lc.extract(LBP, NAMES, executor=2)


def test_an_executors_processes_may_be_in_another_folder(images):
    os.mkdir("elsewhere")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, os.chdir, (os.path.abspath("elsewhere"),)) as executor:
        sources = [*NAMES, "absent.png", images[0]]
        table = lc.extract_to("out.npz", LBP, sources, errors="skip", executor=executor)
    assert table.paths.tolist() == [*NAMES, "source 17"]
    assert_array_equal(table.features, lc.extract(LBP, [*images, images[0]]))


@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_no_worker_outlives_a_script_without_a_guard(images, how):
    if how == "SIGINT" and os.name != "posix":
        pytest.skip("needs signals")
    Path("script.py").write_text(f"""
import signal, sys
sys.path.insert(0, {str(Path(probes.__file__).parent)!r})
import lbpcore as lc, probes
from lbpcore._scheduling.pace import Pace
signal.signal(signal.SIGINT, signal.default_int_handler)
Pace.suits_processes = True
sources = [*{NAMES[:12]}, *map(probes.Endless, {NAMES[12:]})]
lc.extract_to("out.npz", lc.LBP(8, 1, "raw"), sources, workers=2)
""")
    Path("out.npz").write_bytes(b"old")
    quiet = {"stderr": subprocess.DEVNULL, "start_new_session": True}
    with subprocess.Popen([sys.executable, "script.py"], **quiet) as script:
        while not list(Path().glob("worker*")):
            assert script.poll() is None
            time.sleep(0.01)
        children = psutil.Process(script.pid).children(recursive=True)
        script.kill() if how == "SIGKILL" else os.killpg(script.pid, signal.SIGINT)
        assert script.wait(60) != 0
    deadline = time.monotonic() + 60
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert Path("out.npz").read_bytes() == b"old"
    assert list(Path("out.npz.partial").glob("*.rows"))
    assert_array_equal(lc.extract_to("out.npz", LBP, NAMES).features, lc.extract(LBP, images))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
