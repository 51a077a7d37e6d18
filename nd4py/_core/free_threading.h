/* What stands in for the GIL on free-threaded Python. With a GIL, each of these is a plain operation or nothing. */
#ifndef ND_FREE_THREADING_H
#define ND_FREE_THREADING_H

#include <Python.h>

#ifndef Py_GIL_DISABLED

#define ND_FREE_THREADED 0
#define ND_ATOMIC
#define nd_load_shared(p) (*(p))
#define nd_add_shared(p, n) (*(p) += (n))
#define nd_set_bits(p, bits) ((void)(*(p) |= (bits)))
#define nd_clear_bits(p, bits) ((void)(*(p) &= ~(bits)))
#define nd_acquire_spin_lock(p) ((void)0)
#define nd_release_spin_lock(p) ((void)0)
#define nd_stop_the_world() ((void)0)
#define nd_start_the_world() ((void)0)
#define nd_can_wait_for_threads() 0
#define nd_is_uniquely_referenced(x) (Py_REFCNT(x) == 1)
#define nd_set_immortal(x) ((void)0)

#elif PY_VERSION_HEX < 0x030E0000
#error "nd4py needs Python 3.14 or later if the build is free-threaded"
#else

#include <sched.h>

#define ND_FREE_THREADED 1
#define ND_ATOMIC _Atomic
#define nd_load_shared(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define nd_add_shared(p, n) __atomic_add_fetch(p, n, __ATOMIC_ACQ_REL)
#define nd_set_bits(p, bits) ((void)__atomic_fetch_or(p, bits, __ATOMIC_ACQ_REL))
#define nd_clear_bits(p, bits) ((void)__atomic_fetch_and(p, ~(bits), __ATOMIC_ACQ_REL))
#define nd_is_uniquely_referenced PyUnstable_Object_IsUniquelyReferenced

/* Unlike one that waits for a PyMutex, a thread that waits here cannot be stopped halfway through its work. */
static inline void nd_acquire_spin_lock(Py_ssize_t *lock)
{
    while (__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE))
        sched_yield();
}
#define nd_release_spin_lock(p) __atomic_store_n(p, 0, __ATOMIC_RELEASE)

/* CPython exports these for profilers, but declares them only in its internal headers. */
PyAPI_FUNC(void) _PyEval_StopTheWorld(PyInterpreterState *);
PyAPI_FUNC(void) _PyEval_StartTheWorld(PyInterpreterState *);
#define nd_stop_the_world() _PyEval_StopTheWorld(PyInterpreterState_Get())
#define nd_start_the_world() _PyEval_StartTheWorld(PyInterpreterState_Get())
#define nd_can_wait_for_threads() (!Py_IsFinalizing())

/* Python 3.14 has no public function for this, and deferred counting helps only the interpreter's own references. */
static inline void nd_set_immortal(PyObject *x)
{
    if (!_Py_IsOwnedByCurrentThread(x))
        return; /* only the owner may write the local count */
    /* Another thread may be about to drop a reference, which must not take the shared count below zero. */
    __atomic_fetch_add(&x->ob_ref_shared, (Py_ssize_t)1 << 40, __ATOMIC_RELAXED);
    __atomic_store_n(&x->ob_ref_local, _Py_IMMORTAL_REFCNT_LOCAL, __ATOMIC_RELAXED);
    __atomic_store_n(&x->ob_tid, 0, __ATOMIC_RELAXED);
}

#endif
#endif
