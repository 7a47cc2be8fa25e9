/* The version, and how calls report failure. winofuse.h includes this. */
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

/* The library's version, such as "0.1.0". */
WF_API const char *wf_version(void);

typedef enum wf_status {
    WF_OK = 0,
    WF_INVALID = 1,     /* a wrong argument, or a damaged or foreign file */
    WF_UNSUPPORTED = 2, /* well formed, but this library or this device cannot do it */
    WF_NO_MEMORY = 3,   /* on the host or on the device */
    WF_DRIVER = 4,      /* a driver or its compiler failed */
    WF_IO = 5,          /* a file could not be read */
    WF_BUSY = 6,        /* every slot is borrowed, or a polled batch still runs */
    /* The work is done and the outputs are there, but those of some positions hold NaN or infinity:
     * fp16 has overflowed, or their inputs held some. Every finite output is right. */
    WF_NOT_FINITE = 7
} wf_status;

typedef struct wf_error {
    wf_status status;
    int32_t driver_code; /* the OpenCL or CUDA error code, or 0 */
    char message[504];   /* one line that names the cause */
} wf_error;

#ifdef __cplusplus
}
#endif

#endif
