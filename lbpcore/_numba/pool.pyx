"""Native plans and workspaces for numba, found by what they compute instead of by an address.

A numba plan is an array of words that holds its whole description, so a copy of it is as good as
the first, in any process. The array's key finds a free slot here whose workspace is ready for it.
Only if there is none is the GIL taken, to make one.
"""

from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport int64_t

from lbpcore cimport capi
from lbpcore._native.handles cimport NativeModel, NativePlan, NativeWorkspace

import hashlib
import weakref

import numpy as np

from lbpcore import _native
from lbpcore._descriptors import from_json

# The places of a plan's first words. Its description follows them. Users pickle plans and numba
# caches them, so this layout must stay.
cpdef enum Word:
    KEY = 0  # two words of the description's digest
    N_BINS = 2
    HALO = 3
    MARGIN_ROWS = 4
    MARGIN_COLS = 5
    DESCRIPTION = 6

cdef enum:
    N_SLOTS = 256
    KEY_BYTES = 16

cdef struct Slot:
    PyThread_type_lock in_use
    int64_t key[2]
    void* workspace  # an owned NativeWorkspace, or null

MODEL_TAG = b"model:"  # a model file follows it; any other description is JSON
BAD_SIZE = <int>capi.LBP_BAD_SIZE
BAD_STRIDE = <int>capi.LBP_BAD_STRIDE

cdef Slot slots[N_SLOTS]
cdef size_t next_to_fill = 0
for _index in range(N_SLOTS):
    slots[_index].in_use = PyThread_allocate_lock()
    if not slots[_index].in_use:
        raise MemoryError

cdef object plans_by_key = weakref.WeakValueDictionary()  # so that slots share one plan


def prepare(NativePlan plan not None, bytes description, int n_threads):
    """Give the words for a plan and its description, and have slots ready for so many threads."""
    cdef Slot* taken[N_SLOTS]
    cdef int i
    description += b" " * (-len(description) & 7)
    key = key_of(description)
    plans_by_key.setdefault(key, plan)
    facts = np.array([plan.plan.n_bins, plan.halo, plan.margin_rows, plan.margin_cols], np.int64)
    cdef bytes words = key + facts.tobytes() + description
    n_threads = min(n_threads, N_SLOTS // 2)
    for i in range(n_threads):
        taken[i] = lbp_take_slot(<const int64_t*><const char*>words, len(words) // 8)
    for i in range(n_threads):
        lbp_return_slot(taken[i])
    return words


cdef bytes key_of(bytes description):
    return hashlib.sha256(description).digest()[:KEY_BYTES]


cdef NativePlan plan_for(bytes key, bytes description):
    plan = plans_by_key.get(key)
    if plan is None:
        plan = plans_by_key.setdefault(key, make_plan(description.rstrip(b" ")))
    return plan


cdef NativePlan make_plan(bytes description):
    if description.startswith(MODEL_TAG):
        return _native.of_model_content(description.removeprefix(MODEL_TAG))
    described = from_json(description.decode())
    if isinstance(described, list):
        return _native.of_dropin(*described)
    return _native.of_descriptor(described)


cdef inline bint is_for(const Slot* slot, const int64_t* words) noexcept nogil:
    return slot.key[0] == words[0] and slot.key[1] == words[1] and slot.workspace != NULL


cdef api Slot* lbp_take_slot(const int64_t* words, int64_t n_words) noexcept nogil:
    """Reserve a slot that is ready for a plan. Return null if the words are no plan."""
    cdef Slot* slot
    cdef size_t i
    if n_words <= DESCRIPTION:
        return NULL
    for i in range(min(next_to_fill, <size_t>N_SLOTS)):
        slot = &slots[i]
        if is_for(slot, words) and PyThread_acquire_lock(slot.in_use, NOWAIT_LOCK):
            if is_for(slot, words):  # it may have been refilled in between
                return slot
            PyThread_release_lock(slot.in_use)
    slot = take_any_slot()
    with gil:
        if fill(slot, words, n_words):
            return slot
    PyThread_release_lock(slot.in_use)
    return NULL


cdef Slot* take_any_slot() noexcept nogil:
    """Reserve an empty slot or, if there is none, each of the others in turn."""
    global next_to_fill
    cdef size_t i
    for i in range(min(next_to_fill, <size_t>N_SLOTS)):
        if not slots[i].workspace and PyThread_acquire_lock(slots[i].in_use, NOWAIT_LOCK):
            return &slots[i]
    while True:
        i = next_to_fill % N_SLOTS
        next_to_fill += 1
        if PyThread_acquire_lock(slots[i].in_use, NOWAIT_LOCK):
            return &slots[i]


cdef void empty(Slot* slot) noexcept:
    cdef void* workspace = slot.workspace
    slot.workspace = NULL
    Py_XDECREF(<PyObject*>workspace)


cdef bint fill(Slot* slot, const int64_t* words, int64_t n_words) noexcept:
    """Give a slot a workspace for a plan. Return False if the words are damaged."""
    empty(slot)
    try:
        key = (<const char*>words)[:KEY_BYTES]
        description = (<const char*>words)[8 * DESCRIPTION:8 * n_words]
        if key_of(description) != key:
            return False
        workspace = NativeWorkspace(plan_for(key, description))
    except Exception:
        return False
    slot.key[0] = words[0]
    slot.key[1] = words[1]
    Py_INCREF(workspace)
    slot.workspace = <void*>workspace
    return True


cdef api void lbp_return_slot(Slot* slot) noexcept nogil:
    if slot:
        PyThread_release_lock(slot.in_use)


cdef api capi.lbp_plan lbp_slot_plan(const Slot* slot) noexcept nogil:
    return <void*>(<NativeWorkspace>slot.workspace).owner if slot else NULL


cdef api capi.lbp_workspace lbp_slot_workspace(const Slot* slot) noexcept nogil:
    return slot.workspace if slot else NULL


# numba has no pointers to local variables, so these give one axis at a time, or 0 on a failure.

cdef api int64_t lbp_slot_window(const Slot* slot, int axis) noexcept nogil:
    cdef int64_t[2] size, step
    if capi.lbp_window(lbp_slot_plan(slot), &size[0], &size[1], &step[0], &step[1]):
        return 0
    return size[axis]


cdef api int64_t lbp_slot_map_shape(
    const Slot* slot, int64_t height, int64_t width, int axis
) noexcept nogil:
    cdef int64_t[2] shape
    if capi.lbp_map_shape(lbp_slot_plan(slot), height, width, &shape[0], &shape[1]):
        return 0
    return shape[axis]


def release(bytes words):
    """Free the memory of the slots that are not in use. A copy of the plan makes them again."""
    cdef const int64_t* key = <const int64_t*><const char*>words
    cdef int i
    for i in range(N_SLOTS):
        if is_for(&slots[i], key) and PyThread_acquire_lock(slots[i].in_use, NOWAIT_LOCK):
            if is_for(&slots[i], key):
                empty(&slots[i])
            PyThread_release_lock(slots[i].in_use)


def names_of_classes(bytes words):
    cdef Slot* slot = lbp_take_slot(<const int64_t*><const char*>words, len(words) // 8)
    model = <object>lbp_slot_plan(slot) if slot else None
    lbp_return_slot(slot)
    if not isinstance(model, NativeModel):
        raise ValueError("model must be what lbpcore.numba.load_model gives")
    return [name.decode() for name in (<NativeModel>model).encoded_names]


def message(int status):
    return capi.lbp_message(status).decode()
