/* Lets Oclgrind 21.10 check our kernels for uninitialised values. */
#ifndef WF_TESTS_OCLGRIND_H
#define WF_TESTS_OCLGRIND_H

#include "runtime/backend.h"

/* Under `oclgrind --uninitialized`, a backend that works round the faults of that check. Otherwise
 * the same one. */
const wf_backend *adapt_to_oclgrind(const wf_backend *backend);

#endif
