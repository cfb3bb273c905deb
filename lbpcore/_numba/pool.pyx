"""Native plans and workspaces for numba, found by what they compute instead of by an address.

A numba plan is an array of words that holds its whole description, so a copy of it is as good as
the first, in any process. Its key finds a free slot here that is ready for it. Only if there is
none is the GIL taken, to make one.
"""

from cpython.object cimport PyObject
from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from libc.stdint cimport int64_t

from lbpcore cimport capi

import hashlib

import numpy as np

from lbpcore._descriptors import stored

cdef enum:
    SLOTS = 256
    KEY_WORDS = 2
    HEAD_WORDS = 6  # the key; the bins, the halo, and the two margins. The description follows.

cdef struct Slot:
    PyThread_type_lock in_use
    int64_t key[KEY_WORDS]
    capi.lbp_plan plan
    capi.lbp_workspace workspace

BAD_SIZE, BAD_STRIDE = <int>capi.LBP_BAD_SIZE, <int>capi.LBP_BAD_STRIDE

cdef Slot slots[SLOTS]
cdef size_t next_to_fill = 0
for _index in range(SLOTS):
    slots[_index].in_use = PyThread_allocate_lock()
    if not slots[_index].in_use:
        raise MemoryError


def words_for(description, made):
    """`description` is a descriptor, or the drop-in's arguments, and `made` is what it makes."""
    text = stored.to_json(description).encode()
    text += b" " * (-len(text) & 7)
    facts = np.array([made.plan.n_bins, max(made.plan.reaches), *made.plan.margins], np.int64)
    return key_of(text) + facts.tobytes() + text


cdef bytes key_of(bytes text):
    return hashlib.sha256(text).digest()[:8 * KEY_WORDS]


cdef inline bint is_for(const Slot* slot, const int64_t* words) noexcept nogil:
    return slot.key[0] == words[0] and slot.key[1] == words[1] and slot.workspace != NULL


cdef api Slot* lbp_take_slot(const int64_t* words, int64_t n_words) noexcept nogil:
    """Null means that the words are no plan."""
    global next_to_fill
    cdef Slot* slot
    cdef size_t i
    if n_words <= HEAD_WORDS:
        return NULL
    for i in range(min(next_to_fill, <size_t>SLOTS)):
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
    """An empty one if there is one. Otherwise each gives way in turn."""
    global next_to_fill
    cdef size_t i
    for i in range(min(next_to_fill, <size_t>SLOTS)):
        if not slots[i].workspace and PyThread_acquire_lock(slots[i].in_use, NOWAIT_LOCK):
            return &slots[i]
    while True:
        i, next_to_fill = next_to_fill % SLOTS, next_to_fill + 1
        if PyThread_acquire_lock(slots[i].in_use, NOWAIT_LOCK):
            return &slots[i]


cdef void empty(Slot* slot) noexcept:
    capi.lbp_workspace_free(slot.workspace)
    capi.lbp_plan_free(slot.plan)
    slot.workspace = slot.plan = NULL


cdef bint fill(Slot* slot, const int64_t* words, int64_t n_words) noexcept:
    empty(slot)
    try:
        content = (<const char*>words)[:8 * n_words]
        if key_of(content[8 * HEAD_WORDS:]) != content[:8 * KEY_WORDS]:
            return False
        description = stored.from_json(content[8 * HEAD_WORDS:].decode())
        if isinstance(description, list):
            P, R, method = description
            capi.lbp_plan_dropin(P, R, method.encode(), &slot.plan)
        else:
            capi.lbp_plan_descriptor(<PyObject*>description, &slot.plan)
    except Exception:
        return False
    slot.key[0], slot.key[1] = words[0], words[1]
    return capi.lbp_workspace_new(slot.plan, &slot.workspace) == capi.LBP_OK


cdef api void lbp_return_slot(Slot* slot) noexcept nogil:
    if slot:
        PyThread_release_lock(slot.in_use)


cdef api capi.lbp_plan lbp_slot_plan(const Slot* slot) noexcept nogil:
    return slot.plan if slot else NULL


cdef api capi.lbp_workspace lbp_slot_workspace(const Slot* slot) noexcept nogil:
    return slot.workspace if slot else NULL


def prepare(bytes words, int count):
    """Have so many slots ready."""
    cdef Slot* taken[SLOTS]
    cdef int i
    count = min(count, SLOTS // 2)
    for i in range(count):
        taken[i] = lbp_take_slot(<const int64_t*><const char*>words, len(words) // 8)
    for i in range(count):
        lbp_return_slot(taken[i])


def release(bytes words):
    """Free the memory of the slots that are not in use. A copy of the plan makes them again."""
    cdef const int64_t* key = <const int64_t*><const char*>words
    cdef int i
    for i in range(SLOTS):
        if is_for(&slots[i], key) and PyThread_acquire_lock(slots[i].in_use, NOWAIT_LOCK):
            if is_for(&slots[i], key):
                empty(&slots[i])
            PyThread_release_lock(slots[i].in_use)


def message(int status):
    return capi.lbp_message(status).decode()
