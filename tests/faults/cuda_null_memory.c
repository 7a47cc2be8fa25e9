/* The null driver's memory. An address is a block's number and an offset; no bytes lie behind it.
 */
#include "faults/cuda_null.h"

typedef struct block {
    CUcontext context;
    size_t bytes;
    bool is_workspace;
    max_align_t host[]; /* if it is pinned */
} block;

static block *blocks[4096];

static CUdeviceptr allocate(size_t bytes, bool pinned, const char *call) {
    static size_t count;
    size_t number = count++ % WF_COUNT(blocks);
    if (!bytes)
        complain("%s got no bytes", call);
    blocks[number] = cu_make(sizeof(block) + (pinned ? bytes : 0), call);
    *blocks[number] = (block){cu_current(), bytes};
    return FIRST_ADDRESS + ((CUdeviceptr)number << 32);
}

static block *block_at(CUdeviceptr address) {
    size_t number = (address - FIRST_ADDRESS) >> 32;
    return number < WF_COUNT(blocks) && ledger_has(blocks[number]) ? blocks[number] : NULL;
}

/* NULL unless the pointer is the start of pinned memory. */
static block *pinned_at(const void *host) {
    block *b = (block *)((uintptr_t)host - offsetof(block, host));
    return ledger_has(b) ? b : NULL;
}

CUdeviceptr cu_workspace(size_t bytes) {
    CUdeviceptr address = allocate(bytes, false, __func__);
    block_at(address)->is_workspace = true;
    return address;
}

void cu_use_address(CUstream stream, CUdeviceptr address, size_t bytes, bool writes,
                    const char *call) {
    const block *b = block_at(address);
    if (!b || (uint32_t)address + bytes > b->bytes)
        complain("%s got memory that is freed, or too small", call);
    else
        cu_use(stream, b, writes || b->is_workspace, call);
}

static CUresult release(block *b, CUstream stream, const char *call) {
    CUresult code = cu_release(b, call);
    machine_lock();
    check_unused(b, stream ? stream->last : NULL, call);
    return cu_end(code);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    BEGIN(NULL);
    *address = allocate(bytes, false, __func__);
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemFree(CUdeviceptr address) {
    machine_lock();
    return cu_end(release(block_at(address), NULL, __func__));
}

/* The memory exists only from this point of the stream on. */
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
    BEGIN(stream->context);
    ledger_check(pool, __func__);
    *address = allocate(bytes, false, __func__);
    stream->last = command_after(stream->last, NULL);
    cu_use_address(stream, *address, bytes, true, __func__);
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
    machine_lock();
    return cu_end(release(block_at(address), stream, __func__));
}

CUresult cuMemHostAlloc(void **host, size_t bytes, unsigned flags) {
    BEGIN(NULL);
    *host = block_at(allocate(bytes, true, __func__))->host;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *host, unsigned flags) {
    BEGIN(NULL);
    const block *b = pinned_at(host);
    for (*address = FIRST_ADDRESS;
         blocks[(*address - FIRST_ADDRESS) >> 32] != b || !block_at(*address);)
        *address += (CUdeviceptr)1 << 32;
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemFreeHost(void *host) {
    machine_lock();
    return cu_end(release(pinned_at(host), NULL, __func__));
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    BEGIN(NULL);
    *pool = cu_make(1, __func__);
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    return cu_release(pool, __func__);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute name, void *value) {
    return cu_end(cu_begin(__func__, NULL));
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count) {
    return cu_end(cu_begin(__func__, NULL));
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values,
                                CUdeviceptr address) {
    BEGIN(NULL);
    const block *b = block_at(address);
    for (unsigned i = 0; b && i < count; i++) {
        if (names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = CU_MEMORYTYPE_DEVICE;
        if (names[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
            *(CUcontext *)values[i] = b->context;
        if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = b->context->device;
    }
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char byte, size_t bytes, CUstream stream) {
    BEGIN(stream->context);
    cu_enqueue(stream);
    cu_use_address(stream, address, bytes, true, "fill");
    return cu_end(CUDA_SUCCESS);
}

/* The driver is done with pageable memory when the call returns. */
static CUresult transfer(CUstream stream, CUdeviceptr address, const void *host, size_t bytes,
                         bool uploads, const char *call) {
    cu_enqueue(stream);
    cu_use_address(stream, address, bytes, uploads, call);
    if (pinned_at(host))
        cu_use(stream, pinned_at(host), !uploads, call);
    else if (stream->capture)
        complain("a copy of pageable memory was captured");
    else if (!uploads)
        command_wait(stream->last);
    return cu_end(CUDA_SUCCESS);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    BEGIN(stream->context);
    return transfer(stream, to, from, bytes, true, "upload");
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    BEGIN(stream->context);
    return transfer(stream, from, deliver(to, bytes), bytes, false, "download");
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream) {
    BEGIN(stream->context);
    cu_enqueue(stream);
    cu_use_address(stream, from, bytes, false, "copy");
    cu_use_address(stream, to, bytes, true, "copy");
    return cu_end(CUDA_SUCCESS);
}
