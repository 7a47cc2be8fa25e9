/* The version, how calls report failure, and the rules that hold in every header.
 *
 * Failure. A call that can fail returns a status. If that is not WF_OK, it fills in `err`, which
 * may be NULL, and a handle that it was to make is NULL. After WF_OK, `err` means nothing. The
 * library never prints, exits or aborts.
 *
 * Lifetimes. Arguments are not needed after the call, and what the library hands out is not the
 * caller's to free, unless a comment says otherwise. Destroy functions accept NULL. No other thread
 * may be using a handle that is being destroyed, except as batcher.h and pool.h allow. Callbacks
 * must return: they may not throw or jump out of the library.
 *
 * Forks. A child may use its parent's models. With the parent's devices, and with all that was made
 * on them, calls fail with WF_UNSUPPORTED and destroy functions do nothing. Nor can the child open
 * a device of an API whose devices the parent has listed or opened.
 *
 * Later releases. Enums may gain values, and so may wf_status: take an unknown one for a failure.
 * A struct that begins with `size` may gain fields at its end, so start it from its _INIT macro. If
 * a program sets a field that its library is too old to have, the result is WF_UNSUPPORTED. Structs
 * that the library hands out by pointer may grow too: do not pass it copies of them, except with
 * `size` set anew. All other structs are fixed. The wording of messages is not.
 *
 * Paths are UTF-8 on Windows, and bytes elsewhere. */
#ifndef WINOFUSE_STATUS_H
#define WINOFUSE_STATUS_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(WF_BUILDING_LIBRARY)
#define WF_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define WF_API __attribute__((visibility("default")))
#else
#define WF_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, such as "0.1.0". The text lives as long as the process. */
WF_API const char *wf_version(void);

typedef enum wf_status {
    WF_OK = 0,
    WF_INVALID = 1,     /* a wrong argument, or a damaged or foreign file */
    WF_UNSUPPORTED = 2, /* well formed, but this library or this device cannot do it */
    WF_NO_MEMORY = 3,   /* on the host or on the device */
    WF_DRIVER = 4,      /* a driver or its compiler failed */
    WF_IO = 5,          /* a file could not be read or written */
    WF_BUSY = 6,        /* every slot is borrowed, or a polled batch still runs */
    /* The work is done and the outputs are there, but those of some positions hold NaN or infinity:
     * fp16 has overflowed, or their inputs held some. Every finite output is right. */
    WF_NOT_FINITE = 7,
    WF_STOPPED = 8 /* at the caller's request, with the work unfinished */
} wf_status;

typedef struct wf_error {
    wf_status status;
    int32_t driver_code; /* the code of OpenCL, CUDA or their libraries, or 0 */
    char message[504];   /* one line of UTF-8 that names the cause */
} wf_error;

#ifdef __cplusplus
}
#endif

#endif
