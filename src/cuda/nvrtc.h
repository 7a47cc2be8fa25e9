/* Compiles kernel text with NVRTC, which needs no GPU. */
#pragma once

#include "base/driver.h"

/* Call it before wf_nvrtc_compile, and from one thread at a time. */
wf_status wf_nvrtc_load(wf_error *err);

int wf_nvrtc_major(void);

/* Refuses a compute capability that NVRTC has dropped. */
wf_status wf_nvrtc_check_target(uint32_t capability, wf_error *err);

/* Names the compiler, and the options that it gets for a compute capability. */
void wf_nvrtc_identify(uint32_t capability, char *out, size_t size);

/* Gives machine code for a compute capability (major * 10 + minor), or PTX if the card is newer
 * than NVRTC. With `report`, also the assembler's account of registers and spills. The caller frees
 * both, even after a failure. Without `report`, a failed build leaves its log in `image`. */
wf_status wf_nvrtc_compile(const char *name, const char *source, uint32_t capability,
                           wf_binary *image, char **report, wf_error *err);
