/* Builds programs, from source or from a binary. */
#include "opencl/opencl.h"

#include "base/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Some compilers print their count of warnings, so there must be none. */
#define OPTIONS "-cl-std=CL1.2 -w"
#define SM90A_MARK "//sm_90a "
#define SM90_TARGET ".target sm_90"

/* Some drivers take more options from the environment. A hash, as they may hold private paths. */
static unsigned hash_of_added_options(void) {
    static const char *const names[] = {"POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS",
                                        "AMD_OCL_BUILD_OPTIONS_APPEND", "OCLGRIND_BUILD_OPTIONS"};
    uint64_t hash = 0;
    for (size_t i = 0; i < WF_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        hash = value ? wf_hash(hash + i + 1, value, strlen(value)) : hash;
    }
    return (unsigned)hash;
}

void wf_cl_describe_compiler(wf_context *context, wf_compiler *out) {
    cl_platform_id platform = NULL;
    char platform_version[512] = "", device_version[256] = "";
    WF_CL_QUERY(clGetDeviceInfo, context->device, CL_DEVICE_PLATFORM, platform);
    WF_CL_QUERY(clGetDeviceInfo, context->device, CL_DEVICE_VERSION, device_version);
    WF_CL_QUERY(clGetPlatformInfo, platform, CL_PLATFORM_VERSION, platform_version);
    snprintf(out->identity, sizeof out->identity,
             "%s\n%s\n" OPTIONS ", and %x from the environment", platform_version, device_version,
             hash_of_added_options());
    /* PoCL compiles one program at a time, has a cache of its own, and compiles every kernel once
     * more if asked for its binary. Oclgrind crashes if two threads compile at once. */
    bool is_oclgrind = strstr(context->desc.driver, "Oclgrind");
    out->parallel = out->worth_caching = !wf_cl_is_pocl(context) && !is_oclgrind;
}

/* cl_khr_subgroups needs a later language than we ask for otherwise. OpenCL 3 may have the feature
 * without the extension, as rusticl does. NULL without sub-groups. */
static const char *subgroup_options(cl_device_id device) {
    char version[256] = "";
    WF_CL_QUERY(clGetDeviceInfo, device, CL_DEVICE_VERSION, version);
    bool has_extension = wf_cl_has_extension(device, "cl_khr_subgroups");
    if (strcmp(version, "OpenCL 3") >= 0 &&
        (has_extension || wf_cl_has_feature(device, "__opencl_c_subgroups")))
        return "-cl-std=CL3.0 -w -DSUBGROUPS";
    if (strcmp(version, "OpenCL 2") >= 0 && has_extension)
        return "-cl-std=CL2.0 -w -DSUBGROUPS";
    return wf_cl_has_extension(device, "cl_intel_subgroups") ? OPTIONS " -DSUBGROUPS" : NULL;
}

/* `failure` is NULL, or receives the log of a failed build. */
static wf_status build(wf_context *context, cl_program program, const wf_kernel_spec *spec,
                       wf_binary *failure, wf_error *err) {
    const char *better = spec->likes_subgroups ? subgroup_options(context->device) : NULL;
    if (better && clBuildProgram(program, 1, &context->device, better, NULL, NULL) == CL_SUCCESS)
        return WF_OK;
    cl_int code = clBuildProgram(program, 1, &context->device, OPTIONS, NULL, NULL);
    if (code == CL_SUCCESS)
        return WF_OK;
    if (code == CL_OUT_OF_HOST_MEMORY)
        return wf_cl_check(code, "clBuildProgram", err);
    size_t size = 0;
    clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    wf_status status = wf_fail_build(err, code, spec->name, log);
    if (failure)
        *failure = (wf_binary){log, log ? size : 0};
    else
        free(log);
    return status;
}

char *wf_cl_enable_sm90a(const char *ptx) {
    const char *rest = strstr(ptx, SM90_TARGET);
    if (!rest)
        return NULL;
    rest += strlen(SM90_TARGET);
    wf_text text = {0};
    wf_text_append(&text, ptx, (size_t)(rest - ptx));
    if (*rest != 'a')
        wf_text_append(&text, "a", 1);
    for (const char *mark; (mark = strstr(rest, SM90A_MARK)); rest = mark + strlen(SM90A_MARK))
        wf_text_append(&text, rest, (size_t)(mark - rest));
    wf_text_append(&text, rest, strlen(rest));
    if (text.failed)
        free(text.chars);
    return text.failed ? NULL : text.chars;
}

/* A program has a binary for each device of its context, and only ours was built. */
static wf_status read_binary(const wf_context *context, cl_program program, wf_binary *out,
                             wf_error *err) {
    cl_device_id devices[WF_MAX_DEVICES];
    size_t sizes[WF_MAX_DEVICES], listed_bytes = 0, ours = 0;
    char *binaries[WF_MAX_DEVICES] = {0};
    WF_CL(clGetProgramInfo, program, CL_PROGRAM_DEVICES, sizeof devices, devices, &listed_bytes);
    size_t count = listed_bytes / sizeof(cl_device_id);
    while (ours < count && devices[ours] != context->device)
        ours++;
    if (ours == count)
        return wf_fail(err, WF_DRIVER, "a program has no binary for its device");
    WF_CL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL);
    out->data = binaries[ours] = calloc(sizes[ours] + 1, 1);
    if (!out->data)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a compiled kernel");
    WF_CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, count * sizeof *binaries, binaries, NULL);
    out->bytes = sizes[ours];
    return WF_OK;
}

wf_status wf_cl_load(wf_context *context, const wf_kernel_spec *spec, const wf_binary *binary,
                     wf_kernel **out, wf_error *err) {
    const unsigned char *data = (const unsigned char *)binary->data;
    cl_int code;
    cl_program program = clCreateProgramWithBinary(context->context, 1, &context->device,
                                                   &binary->bytes, &data, NULL, &code);
    WF_TRY(wf_cl_check(code, "clCreateProgramWithBinary", err));
    wf_status status = build(context, program, spec, NULL, err);
    if (status == WF_OK)
        status = wf_cl_kernel_create(program, spec, out, err);
    clReleaseProgram(program);
    return status;
}

/* On NVIDIA, a program's binary is PTX text. `ptx` gets the patched one. */
static wf_status rebuild_for_sm90a(wf_context *context, cl_program program,
                                   const wf_kernel_spec *spec, wf_binary *ptx, wf_kernel **out,
                                   wf_error *err) {
    WF_TRY(read_binary(context, program, ptx, err));
    if (!strstr(ptx->data, SM90A_MARK) || !strstr(ptx->data, SM90_TARGET))
        return wf_fail(err, WF_DRIVER, "the binary of kernel '%s' is not the PTX expected",
                       spec->name);
    char *patched = wf_cl_enable_sm90a(ptx->data);
    if (!patched)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a compiled kernel");
    free(ptx->data);
    *ptx = (wf_binary){patched, strlen(patched) + 1};
    return wf_cl_load(context, spec, ptx, out, err);
}

static wf_status build_source(wf_context *context, cl_program program, const wf_kernel_spec *spec,
                              wf_binary *binary, wf_kernel **out, wf_error *err) {
    WF_TRY(build(context, program, spec, binary, err));
    if (spec->uses_wgmma) {
        wf_binary unwanted = {0};
        wf_status status =
            rebuild_for_sm90a(context, program, spec, binary ? binary : &unwanted, out, err);
        free(unwanted.data);
        return status;
    }
    if (binary)
        read_binary(context, program, binary, NULL);
    return wf_cl_kernel_create(program, spec, out, err);
}

wf_status wf_cl_compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                        wf_binary *binary, wf_kernel **out, wf_error *err) {
    cl_int code;
    cl_program program = clCreateProgramWithSource(context->context, 1, &source, NULL, &code);
    WF_TRY(wf_cl_check(code, "clCreateProgramWithSource", err));
    wf_status status = build_source(context, program, spec, binary, out, err);
    clReleaseProgram(program);
    return status;
}
