/* The check stops at LLVM's `freeze`, and crashes on a shuffle with an undefined lane. It objects
 * to Oclgrind's own way to store a vector: an undefined one first, and then each lane. Without the
 * optimiser it would be seven times slower. So Oclgrind's LLVM rewrites each kernel without these.
 *
 * It also forgets the rest of a buffer when the host writes a part. So before each launch, buffers
 * are written whole. That leaves it private and local memory to judge; a read of global memory that
 * no pass wrote shows by the NaN of poison_workspace. */
#include "device/oclgrind.h"

#include "host/check.h"
#include "opencl/opencl.h"

#include <dlfcn.h>

static const wf_backend *plain;

/* A function of LLVM's C API that returns a handle or nothing, with its arguments' types. */
#define LLVM(name, ...) ((void *(*)(__VA_ARGS__))llvm_function("LLVM" #name))
#define LLVM_OF(name, handle) LLVM(name, void *)(handle)

typedef void (*any_function)(void);

static any_function llvm_function(const char *name) {
    void *everything = dlopen(NULL, RTLD_NOW), *address = dlsym(everything, name);
    any_function function;
    require(address, "Oclgrind's LLVM has no %s", name);
    memcpy(&function, &address, sizeof function);
    dlclose(everything);
    return function;
}

/* `line` is cut up on the way. */
static void mend_line(wf_text *text, char *line) {
    if (strncmp(line, "  store <", 9) == 0 &&
        (strstr(line, "> undef, ") || strstr(line, "> poison, ")))
        return;
    char *found = strstr(line, " = freeze ");
    if (found) {
        char *operand = found + strlen(" = freeze "), *metadata = strstr(operand, ", !");
        *found = 0;
        if (metadata)
            *metadata = 0;
        wf_text_printf(text, "%s = select i1 true, %s, %s\n", line, operand, operand);
        return;
    }
    bool shuffles = strstr(line, " = shufflevector ");
    for (; shuffles && (found = strstr(line, "i32 undef")); line = found + strlen("i32 undef"))
        wf_text_printf(text, "%.*si32 0", (int)(found - line), line);
    wf_text_printf(text, "%s\n", line);
}

static void *new_buffer(const char *data, size_t bytes) {
    return LLVM(CreateMemoryBufferWithMemoryRangeCopy, const char *, size_t,
                const char *)(data, bytes, "kernel");
}

/* Release the result with LLVMDisposeMessage. */
static char *disassemble(void *context, wf_binary bitcode) {
    void *buffer = new_buffer(bitcode.data, bitcode.bytes), *module = NULL;
    LLVM(ParseBitcodeInContext2, void *, void *, void **)(context, buffer, &module);
    require(module, "Oclgrind's binary is not bitcode");
    char *listing = LLVM_OF(PrintModuleToString, module);
    LLVM_OF(DisposeModule, module);
    LLVM_OF(DisposeMemoryBuffer, buffer);
    return listing;
}

/* Returns a memory buffer of LLVM's. */
static void *mend(wf_binary bitcode) {
    void *context = LLVM(ContextCreate, void)(), *module = NULL;
    char *listing = disassemble(context, bitcode), *rest = listing, *message = NULL;
    wf_text text = {0};
    for (char *line; (line = strtok_r(rest, "\n", &rest));)
        mend_line(&text, line);
    LLVM(ParseIRInContext, void *, void *, void **, char **)
    (context, new_buffer(text.chars, text.length), &module, &message);
    require(module, "%s", message);
    void *result = LLVM_OF(WriteBitcodeToMemoryBuffer, module);
    LLVM_OF(ContextDispose, context);
    LLVM_OF(DisposeMessage, listing);
    free(text.chars);
    return result;
}

static wf_status compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                         wf_binary *for_cache, wf_kernel **out, wf_error *err) {
    (void)for_cache;
    wf_binary built = {0};
    WF_TRY(plain->compile(context, spec, source, &built, out, err));
    plain->kernel_destroy(*out);
    *out = NULL;
    void *buffer = mend(built);
    wf_binary mended = {LLVM_OF(GetBufferStart, buffer), (size_t)LLVM_OF(GetBufferSize, buffer)};
    wf_status status = plain->load(context, spec, &mended, out, err);
    LLVM_OF(DisposeMemoryBuffer, buffer);
    free(built.data);
    return status;
}

/* Staging memory, which the host may only read or only write, is left alone. */
static void rewrite_whole(cl_command_queue queue, cl_mem memory) {
    cl_mem whole = NULL;
    size_t bytes = 0;
    clGetMemObjectInfo(memory, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &whole, NULL);
    if (!whole)
        return;
    clGetMemObjectInfo(whole, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    void *copy = allocate(bytes, 1);
    assert_int_equal(clEnqueueReadBuffer(queue, whole, CL_TRUE, 0, bytes, copy, 0, NULL, NULL), 0);
    assert_int_equal(clEnqueueWriteBuffer(queue, whole, CL_TRUE, 0, bytes, copy, 0, NULL, NULL), 0);
    free(copy);
}

static wf_status launch(wf_queue *queue, const wf_launch *what, double *seconds, wf_error *err) {
    for (uint32_t i = 0; i < what->arg_count; i++)
        if (what->args[i].buffer)
            rewrite_whole(queue->queue, wf_cl_mem(what->args[i].buffer));
    return plain->launch(queue, what, seconds, err);
}

const wf_backend *adapt_to_oclgrind(const wf_backend *backend) {
    static wf_backend adapted;
    if (!getenv("OCLGRIND_UNINITIALIZED"))
        return backend;
    plain = backend;
    adapted = *backend;
    adapted.compile = compile;
    adapted.launch = launch;
    return &adapted;
}
