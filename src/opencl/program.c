/* Builds kernels. */
#include "opencl/opencl.h"

#include "base/driver.h"

#include <stdlib.h>
#include <string.h>

#define SM90A_MARK "//sm_90a "
#define SM90_TARGET ".target sm_90"

static wf_status build(wf_context *context, cl_program program, const char *name, wf_error *err) {
    /* Some compilers print their count of warnings, so there must be none. */
    cl_int code = clBuildProgram(program, 1, &context->device, "-cl-std=CL1.2 -w", NULL, NULL);
    if (code == CL_SUCCESS)
        return WF_OK;
    size_t size = 0;
    clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, context->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    wf_status status = wf_fail_build(err, code, name, log);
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

/* On NVIDIA, a program's binary is PTX text. */
static wf_status read_ptx(cl_program program, char **out, wf_error *err) {
    size_t size = 0;
    WF_CL(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    *out = calloc(size + 1, 1);
    if (!*out)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a kernel's PTX");
    WF_CL(clGetProgramInfo, program, CL_PROGRAM_BINARIES, sizeof *out, out, NULL);
    return WF_OK;
}

static wf_status rebuild_for_sm90a(wf_context *context, cl_program *program, const char *name,
                                   wf_error *err) {
    char *ptx = NULL;
    wf_status status = read_ptx(*program, &ptx, err);
    char *patched = status == WF_OK && strstr(ptx, SM90A_MARK) ? wf_cl_enable_sm90a(ptx) : NULL;
    free(ptx);
    WF_TRY(status);
    if (!patched)
        return wf_fail(err, WF_DRIVER, "the binary of kernel '%s' is not the PTX expected", name);
    size_t size = strlen(patched) + 1;
    const unsigned char *binary = (const unsigned char *)patched;
    cl_int code;
    clReleaseProgram(*program);
    *program = clCreateProgramWithBinary(context->context, 1, &context->device, &size, &binary,
                                         NULL, &code);
    free(patched);
    WF_TRY(wf_cl_check(code, "clCreateProgramWithBinary", err));
    return build(context, *program, name, err);
}

static wf_status make_kernel(wf_context *context, const wf_kernel_spec *spec, const char *source,
                             cl_program *program, cl_kernel *kernel, wf_error *err) {
    cl_int code;
    *program = clCreateProgramWithSource(context->context, 1, &source, NULL, &code);
    WF_TRY(wf_cl_check(code, "clCreateProgramWithSource", err));
    WF_TRY(build(context, *program, spec->name, err));
    if (spec->uses_wgmma)
        WF_TRY(rebuild_for_sm90a(context, program, spec->name, err));
    *kernel = clCreateKernel(*program, spec->name, &code);
    return wf_cl_check(code, "clCreateKernel", err);
}

wf_status wf_cl_compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                        wf_kernel **out, wf_error *err) {
    wf_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a kernel");
    pthread_mutex_init(&kernel->lock, NULL);
    kernel->group = spec->group;
    cl_program program = NULL;
    wf_status status = make_kernel(context, spec, source, &program, &kernel->kernel, err);
    if (program)
        clReleaseProgram(program);
    if (status == WF_OK)
        *out = kernel;
    else
        wf_cl_kernel_destroy(kernel);
    return status;
}

static wf_status add_svm_kernel(wf_kernel *kernel, uint32_t svm_args, cl_kernel *out,
                                wf_error *err) {
    cl_program program = NULL;
    char name[64] = "";
    cl_int code;
    WF_CL_QUERY(clGetKernelInfo, kernel->kernel, CL_KERNEL_PROGRAM, program);
    WF_CL_QUERY(clGetKernelInfo, kernel->kernel, CL_KERNEL_FUNCTION_NAME, name);
    wf_svm_kernel made = {svm_args, *out = clCreateKernel(program, name, &code)};
    WF_TRY(wf_cl_check(code, "clCreateKernel", err));
    if (wf_list_append(&kernel->for_svm, made))
        return WF_OK;
    clReleaseKernel(made.kernel);
    return wf_fail(err, WF_NO_MEMORY, "out of memory for a kernel");
}

wf_status wf_cl_kernel_for(const wf_launch *launch, cl_kernel *out, wf_error *err) {
    wf_kernel *kernel = launch->kernel;
    uint32_t svm_args = 0;
    for (uint32_t i = 0; i < launch->arg_count; i++)
        if (launch->args[i].buffer && launch->args[i].buffer->kind == WF_BUFFER_SVM)
            svm_args |= 1u << i;
    *out = svm_args ? NULL : kernel->kernel;
    for (uint32_t i = 0; i < kernel->for_svm.count; i++)
        if (kernel->for_svm.at[i].svm_args == svm_args)
            *out = kernel->for_svm.at[i].kernel;
    return *out ? WF_OK : add_svm_kernel(kernel, svm_args, out, err);
}

void wf_cl_kernel_destroy(wf_kernel *kernel) {
    if (!kernel)
        return;
    if (kernel->kernel)
        clReleaseKernel(kernel->kernel);
    for (uint32_t i = 0; i < kernel->for_svm.count; i++)
        clReleaseKernel(kernel->for_svm.at[i].kernel);
    free(kernel->for_svm.at);
    pthread_mutex_destroy(&kernel->lock);
    free(kernel);
}
