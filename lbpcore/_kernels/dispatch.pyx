"""Choose the build of the kernels that suits this CPU."""

from cpython.pycapsule cimport PyCapsule_GetPointer

import os
from importlib import import_module


cdef extern from *:
    """
    /* A register of CPUID's answer, and the kinds of register that the system saves. */
    #if defined(__x86_64__)
    #include <cpuid.h>
    static unsigned lbp_cpuid(int leaf, int which) {
        unsigned found[4] = {0};
        __get_cpuid_count(leaf, 0, found, found + 1, found + 2, found + 3);
        return found[which];
    }
    static unsigned lbp_saved(void) {
        unsigned low, high;
        __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #elif defined(_M_X64)
    #include <intrin.h>
    static unsigned lbp_cpuid(int leaf, int which) {
        int found[4];
        __cpuid(found, 0);
        if (found[0] < leaf) return 0;
        __cpuidex(found, leaf, 0);
        return found[which];
    }
    #define lbp_saved() ((unsigned)_xgetbv(0))
    #else
    #define lbp_cpuid(leaf, which) 0
    #define lbp_saved() 0
    #endif

    #if defined(__aarch64__) || defined(_M_ARM64)
    #define LBP_ARM 1
    #else
    #define LBP_ARM 0
    #endif
    """
    unsigned cpuid "lbp_cpuid" (int leaf, int which)
    unsigned saved_registers "lbp_saved" ()
    const bint LBP_ARM


cdef enum:
    EBX = 1
    ECX = 2
    EDX = 3


cdef bint has_bits(unsigned register, tuple bits):
    """Tell whether a register has all these bits set."""
    return all([register >> bit & 1 for bit in bits])


cdef dict find_supported_builds():
    """Tell for each build whether this CPU can run it, from the slowest to the quickest."""
    sse2 = has_bits(cpuid(1, EDX), (26,))
    # FMA, XGETBV and AVX; the 256-bit registers; BMI, AVX2 and BMI2.
    avx2 = (has_bits(cpuid(1, ECX), (12, 27, 28)) and has_bits(saved_registers(), (1, 2))
            and has_bits(cpuid(7, EBX), (3, 5, 8)))
    # The mask and 512-bit registers; F, DQ, BW and VL.
    avx512 = avx2 and has_bits(saved_registers(), (5, 6, 7)) and has_bits(cpuid(7, EBX),
                                                                          (16, 17, 30, 31))
    # VBMI, VNNI and BITALG.
    vnni = avx512 and has_bits(cpuid(7, ECX), (1, 11, 12))
    return dict(plain=True, neon=LBP_ARM, sse2=sse2, avx2=avx2, avx512=avx512, avx512vnni=vnni)


cdef dict runs_here = find_supported_builds()
supported = tuple([name for name in runs_here if runs_here[name]])


def use(name):
    """Switch to one build of the kernels. They all give the same results."""
    global isa, kernels
    build = supported[min(1, len(supported) - 1)] if name == "baseline" else name
    if build not in supported:
        problem = "not supported by this CPU" if name in runs_here else "unknown"
        choices = ", ".join(("baseline", *supported))
        raise ValueError(f"LBPCORE_ISA={name!r} is {problem}: choose from {choices}")
    # Importing a build already runs its instructions, hence the check above.
    capsule = import_module(f"lbpcore._kernels.{build}").capsule
    cdef void** table = <void**>PyCapsule_GetPointer(capsule, b"lbpcore.kernels")
    for slot in range(sizeof(Kernels) // sizeof(void*)):
        if not table[slot]:
            raise SystemError(f"the {build} build leaves slot {slot} of its kernel table empty")
    isa = name
    kernels = <const Kernels*>table


use(os.environ.get("LBPCORE_ISA") or supported[len(supported) - 1])
