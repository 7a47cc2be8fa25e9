/* Finds the libraries of the CUDA toolkit whose headers the module was built with. */
#pragma once

#include "base/driver.h"

/* `name` is such as "cublas". On Windows, `suffix` follows the major version in the file's name. */
wf_status wf_load_toolkit_library(const char *name, const char *suffix, const wf_symbol *symbols,
                                  size_t count, wf_error *err);
