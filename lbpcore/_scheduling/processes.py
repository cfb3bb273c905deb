"""Worker processes that live for one call.

They are loky's, which start a fresh interpreter without importing the caller's main module.
"""

import os
import pickle
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

# A message of up to PIPE_BUF bytes goes through a pipe in one piece. loky's wrapping takes some.
_PIPE_BYTES = getattr(select, "PIPE_BUF", 4096) - 256
_WINDOWS_WORKERS = 60  # Windows can wait on no more.
_WATCH_SECONDS = 0.25
# NumPy would otherwise start a thread for each core in each worker.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT_LOCK = threading.Lock()


def start(n_workers: int, work: Any) -> "WorkerProcesses | None":
    """Start workers, unless this program cannot have any, or they cannot load the work."""
    if not _may_have_workers():
        return None
    try:
        return WorkerProcesses(n_workers, work)
    except (OSError, NotImplementedError, ImportError, BrokenExecutor, pickle.PicklingError):
        return None


def _may_have_workers() -> bool:
    """Tell whether this is an ordinary interpreter, and not itself a worker process."""
    import multiprocessing

    is_main = multiprocessing.current_process().name == "MainProcess"
    is_worker = multiprocessing.parent_process() is not None or not is_main
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    is_embedded = not sys.orig_argv or not is_python
    # Under -E, nothing could keep the working folder off the import path of loky's helpers.
    is_unsafe = sys.flags.ignore_environment and not sys.flags.safe_path
    return not (is_worker or is_embedded or is_unsafe or getattr(sys, "frozen", False))


@contextmanager
def _only_our_import_path() -> Iterator[dict[str, str]]:
    """Have each Python that starts meanwhile import only from where this one does.

    loky starts its workers and its resource trackers with the working folder first on their path,
    so they would run a data set's `random.py`. The trackers take no environment but our own.
    """
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    variables = {"PYTHONSAFEPATH": "1", "PYTHONPATH": path}
    with _ENVIRONMENT_LOCK:
        before = {name: os.environ[name] for name in variables if name in os.environ}
        os.environ.update(variables)
        try:
            yield variables
        finally:
            for name in variables:
                del os.environ[name]
            os.environ.update(before)


class WorkerProcesses(Executor):
    """A pool that can be started again after a worker dies. Pass its results to `fetched`."""

    def __init__(self, n_workers: int, work: Any) -> None:
        import tempfile

        self._n_workers = min(n_workers, _WINDOWS_WORKERS) if os.name == "nt" else n_workers
        self._work = work
        self._pool: Any = None
        self._folder = tempfile.TemporaryDirectory(prefix="lbpcore-", ignore_cleanup_errors=True)
        try:
            self.restart()
        except BaseException:
            self.shutdown()
            raise

    def restart(self) -> None:
        """Start new workers, and wait until one has shown that it can load the work."""
        from joblib.externals.loky import ProcessPoolExecutor
        from joblib.externals.loky.backend import get_context

        self._stop_workers()
        context = get_context("loky")
        pillow = sys.modules.get("PIL.Image")
        settings = {"MAX_IMAGE_PIXELS": pillow.MAX_IMAGE_PIXELS} if pillow else {}
        with _only_our_import_path() as variables:
            self._stop = context.Semaphore(0)
            self._pool = ProcessPoolExecutor(
                self._n_workers,
                context=context,
                initializer=_prepare_worker,
                initargs=(os.getpid(), self._stop, self._folder.name, settings),
                env=_ONE_THREAD | variables,
            )
            loading = self._pool.submit(callable, self._work)
        loading.result()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        """Call a function in a worker. If one has just died, the future says so."""
        try:
            future: Future[Any] = self._pool.submit(_call, self._folder.name, function, *arguments)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        return future

    def is_death(self, error: BaseException | None) -> bool:
        """Tell whether a future failed because some worker died."""
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        return isinstance(error, TerminatedWorkerError)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the workers at once, whatever they are doing."""
        self._stop_workers()
        self._folder.cleanup()

    def _stop_workers(self) -> None:
        if self._pool is not None:
            for _ in range(self._n_workers):
                self._stop.release()
            self._pool.shutdown()
            self._pool = None


def _prepare_worker(caller: int, stop: Any, folder: str, pillow_settings: dict[str, Any]) -> None:
    # A terminal or a job scheduler signals the whole group, and the caller decides what to do.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_caller, args=(caller, stop, folder), daemon=True).start()
    for name, value in pillow_settings.items():
        from PIL import Image

        setattr(Image, name, value)


def _exit_with_caller(caller: int, stop: Any, folder: str) -> None:
    """End this worker when the caller releases `stop`, or dies."""
    import shutil

    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(caller)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if stop.acquire(True, _WATCH_SECONDS):
                os._exit(0)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


class _Spooled(NamedTuple):
    """A result that lies in a file."""

    path: str


def _call(folder: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function, and pass its result through a file unless it is tiny.

    All the workers share one pipe. One that was killed in the middle of a long message would leave
    the caller waiting for ever, and the caller reads a file in a fraction of the time.
    """
    result = function(*arguments)
    content = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    if len(content) > _PIPE_BYTES:
        path = os.path.join(folder, os.urandom(8).hex())
        with suppress(OSError):  # On a full disk, the pipe will do.
            with open(path, "wb") as file:
                file.write(content)
            return _Spooled(path)
    return result


def fetched(result: Any) -> Any:
    """Return the real result of a future, reading it from its file if it is in one."""
    if not isinstance(result, _Spooled):
        return result
    with open(result.path, "rb") as file:
        content = pickle.load(file)
    os.unlink(result.path)
    return content
