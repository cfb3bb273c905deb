"""Making and freeing Python objects for native threads, which may outlive the interpreter.

A C++ destructor can run while the thread that holds the GIL waits for it, or after Python has shut
down. So freeing never takes the GIL: it lists the object, and Python drops it later. Making needs
the GIL, and Python ends or blocks a thread that asks for it during shutdown. So shutdown waits for
the calls that have begun, and later ones are refused.
"""

from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_XDECREF, PyObject

import atexit
import os
import time


cdef extern from "Python.h":
    bint Py_IsInitialized() noexcept nogil
    int Py_AddPendingCall(int (*function)(void*) noexcept, void* argument) noexcept nogil
    unsigned long PyThread_get_thread_ident() noexcept nogil


cdef class Handle:
    """An object that a native caller owns."""


# The lock guards the variables below. No thread waits for anything while it holds the lock.
cdef PyThread_type_lock lock
cdef Py_ssize_t n_entered = 0
cdef bint is_exiting = False
cdef unsigned long exiting_thread = 0
cdef void* first_freed = NULL
cdef bint is_scheduled = False


cdef bint enter_python() noexcept nogil:
    """Hold off Python's shutdown until `leave_python`. Return False if it is too late."""
    global n_entered
    PyThread_acquire_lock(lock, WAIT_LOCK)
    cdef bint may_enter = Py_IsInitialized()
    if is_exiting and PyThread_get_thread_ident() != exiting_thread:
        may_enter = False
    n_entered += may_enter
    PyThread_release_lock(lock)
    return may_enter


cdef void leave_python() noexcept nogil:
    global n_entered
    PyThread_acquire_lock(lock, WAIT_LOCK)
    n_entered -= 1
    PyThread_release_lock(lock)


cdef void free_later(void* handle) noexcept nogil:
    """Give up the caller's reference to a Handle. After shutdown, it goes with the process."""
    global first_freed, is_scheduled
    if not handle or not enter_python():
        return
    PyThread_acquire_lock(lock, WAIT_LOCK)
    (<Handle>handle).next_freed = first_freed
    first_freed = handle
    cdef bint was_scheduled = is_scheduled
    is_scheduled = True
    PyThread_release_lock(lock)
    if not was_scheduled and Py_AddPendingCall(on_main_thread, NULL) < 0:
        unschedule()
    leave_python()


cdef void free_waiting() noexcept:
    """Drop the objects that `free_later` has listed."""
    global first_freed
    PyThread_acquire_lock(lock, WAIT_LOCK)
    cdef void* handle = first_freed
    first_freed = NULL
    PyThread_release_lock(lock)
    cdef void* following
    while handle:
        following = (<Handle>handle).next_freed
        Py_XDECREF(<PyObject*>handle)
        handle = following


cdef int on_main_thread(void* unused) noexcept:
    unschedule()
    free_waiting()
    return 0


cdef void unschedule() noexcept nogil:
    global is_scheduled
    PyThread_acquire_lock(lock, WAIT_LOCK)
    is_scheduled = False
    PyThread_release_lock(lock)


def _wait_for_native_threads():
    """Refuse other threads from now on, and let those that have entered finish."""
    global is_exiting, exiting_thread
    PyThread_acquire_lock(lock, WAIT_LOCK)
    is_exiting = True
    exiting_thread = PyThread_get_thread_ident()
    PyThread_release_lock(lock)
    while n_entered > 0:
        time.sleep(0.001)


def _start_afresh():
    """Forget the other threads, as the child of a fork must: one of them may have held the lock."""
    global lock, n_entered
    lock = PyThread_allocate_lock()
    if not lock:
        raise MemoryError
    n_entered = 0


_start_afresh()
atexit.register(_wait_for_native_threads)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
