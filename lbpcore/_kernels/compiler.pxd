"""The few things that only the C compiler can say."""

from libc.stdint cimport uint64_t


cdef extern from *:
    """
    /* Constant arguments must reach the loops of inline functions, which they specialise. */
    #undef CYTHON_INLINE
    #ifdef __GNUC__
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #define lbp_highest_bit(word) (63 - __builtin_clzll(word))
    #else
    #include <intrin.h>
    #define CYTHON_INLINE __forceinline
    #define __builtin_prefetch(address) ((void)0)
    #define __builtin_ctzll lbp_lowest_bit
    static __forceinline int lbp_lowest_bit(unsigned long long word) {
        unsigned long index;
        _BitScanForward64(&index, word);  /* unlike _tzcnt_u64, Arm has it too */
        return (int)index;
    }
    static __forceinline int lbp_highest_bit(unsigned long long word) {
        unsigned long index;
        _BitScanReverse64(&index, word);
        return (int)index;
    }
    #endif

    /* GCC would load a vector again for each instruction that uses it. */
    #if defined(__GNUC__) && !defined(__clang__) && defined(__AVX2__)
    #define lbp_keep_in_register(vector) __asm__("" : "+v"(vector))
    #else
    #define lbp_keep_in_register(vector) ((void)0)
    #endif
    """
    void keep_in_register "lbp_keep_in_register" (...) noexcept nogil
    void prefetch "__builtin_prefetch" (const void* address) noexcept nogil
    int lowest_bit "__builtin_ctzll" (uint64_t word) noexcept nogil
    int highest_bit "lbp_highest_bit" (uint64_t word) noexcept nogil
