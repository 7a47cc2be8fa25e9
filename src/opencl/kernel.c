/* The kernel objects of a built program. */
#include "opencl/opencl.h"

_Static_assert(WF_MAX_LAUNCH_ARGS <= 32, "svm_args has a bit for each argument");

wf_status wf_cl_kernel_create(cl_program program, const wf_kernel_spec *spec, wf_kernel **out,
                              wf_error *err) {
    wf_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a kernel");
    pthread_mutex_init(&kernel->lock, NULL);
    kernel->group = spec->group;
    cl_int code;
    kernel->kernel = clCreateKernel(program, spec->name, &code);
    if (code == CL_SUCCESS)
        *out = kernel;
    else
        wf_cl_kernel_destroy(kernel);
    return wf_cl_check(code, "clCreateKernel", err);
}

wf_status wf_cl_kernel_again(const wf_kernel *kernel, cl_kernel *out, wf_error *err) {
    cl_program program = NULL;
    char name[64] = "";
    cl_int code;
    WF_CL_ASK(clGetKernelInfo, kernel->kernel, CL_KERNEL_PROGRAM, program);
    WF_CL_ASK(clGetKernelInfo, kernel->kernel, CL_KERNEL_FUNCTION_NAME, name);
    *out = clCreateKernel(program, name, &code);
    return wf_cl_check(code, "clCreateKernel", err);
}

static wf_status add_svm_kernel(wf_kernel *kernel, uint32_t svm_args, cl_kernel *out,
                                wf_error *err) {
    WF_TRY(wf_cl_kernel_again(kernel, out, err));
    wf_svm_kernel made = {svm_args, *out};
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
