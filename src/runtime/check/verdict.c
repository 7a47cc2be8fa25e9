/* The self-check's verdicts. One in the cache is the outcome's letter, and then the text. */
#include "runtime/check/self_check.h"
#include "runtime/fingerprint.h"

#include "base/files.h"
#include "runtime/compile/cache.h"
#include "runtime/compile/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Raise it when the samples, the limits or the layout of an entry change. */
#define VERDICT_FORMAT 3

wf_status wf_verdict_obey(const wf_net *net, const wf_verdict *verdict, wf_error *err) {
    if (verdict->outcome == WF_PASSED || (verdict->outcome == WF_UNDECIDED && !wf_needs_proof(net)))
        return WF_OK;
    wf_status status = verdict->outcome == WF_WRONG ? WF_DRIVER : WF_UNSUPPORTED;
    return wf_fail(err, status, "the self-check %s%s", verdict->text,
                   verdict->cached ? " (cached; self-check fresh repeats it)" : "");
}

static uint64_t hash_sources(void) {
    uint64_t hash = WF_HASH_START;
    for (const wf_kernel_file *file = wf_kernel_files; file->name; file++)
        hash = wf_hash_quickly(hash, file->text, strlen(file->text));
    return hash;
}

void wf_identify_gemm(const wf_backend *backend, char *out, size_t size) {
    char loaded[WF_PATH_BYTES], real[WF_PATH_BYTES];
    wf_file_info about;
    if (wf_library_path(backend->gemm_address(), loaded, sizeof loaded) &&
        wf_real_path(loaded, real) && wf_file_inspect(real, true, &about))
        snprintf(out, size, "%.100s, %" PRIu64 " bytes, dated %" PRIu64, wf_file_name(real),
                 about.bytes, (uint64_t)about.modified_s);
    else
        snprintf(out, size, "an unknown file");
}

wf_verdict_key wf_verdict_key_of(const wf_net *net, const wf_graph *graph) {
    wf_verdict_key key = {""};
    const wf_device *device = net->device;
    char gemm[192] = "";
    if (net->schedule.uses_vendor_gemm)
        wf_identify_gemm(net->backend, gemm, sizeof gemm);
    if (net->params.cache_folder)
        snprintf(key.text, sizeof key.text,
                 "winofuse %s, verdict format %d\n%s\n%s\n%s\n%s\nsources %" PRIx64
                 ", schedule %" PRIx64 ", network %" PRIx64 ", input type %u, layout %u, batch %u",
                 WF_VERSION, VERDICT_FORMAT, device->found.desc.name, device->found.desc.driver,
                 device->compiler.identity, gemm, hash_sources(), wf_hash_schedule(&net->schedule),
                 net->identity ? net->identity : wf_hash_graph(graph), net->params.input_type,
                 net->params.layout, net->trial_batch);
    return key;
}

bool wf_verdict_parse(const char *data, size_t bytes, wf_verdict *out) {
    static const char outcomes[] = {WF_PASSED, WF_WRONG, WF_OVERFLOWS, WF_UNDECIDED};
    if (bytes < 2 || bytes > sizeof out->text || !memchr(outcomes, data[0], sizeof outcomes))
        return false;
    for (size_t i = 1; i < bytes; i++)
        if ((unsigned char)data[i] < ' ')
            return false;
    *out = (wf_verdict){.outcome = (wf_outcome)data[0], .cached = true};
    memcpy(out->text, data + 1, bytes - 1);
    return true;
}

bool wf_verdict_recall(const wf_net *net, const wf_verdict_key *key, wf_verdict *out) {
    wf_binary entry = {0};
    bool found = *key->text && wf_cache_read(net->params.cache_folder, key->text, &entry) &&
                 wf_verdict_parse(entry.data, entry.bytes, out);
    free(entry.data);
    return found;
}

void wf_verdict_keep(const wf_net *net, const wf_verdict_key *key, const wf_verdict *verdict) {
    char entry[1 + sizeof verdict->text];
    snprintf(entry, sizeof entry, "%c%s", (char)verdict->outcome, verdict->text);
    if (*key->text)
        wf_cache_write(net->params.cache_folder, key->text, &(wf_binary){entry, strlen(entry)});
}
