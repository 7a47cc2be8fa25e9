/* Keeps batches and calls from starting while a net's weights or runners change. */
#include "runtime/net.h"

void wf_gate_init(wf_gate *gate) {
    pthread_rwlock_init(&gate->lock, NULL);
    pthread_mutex_init(&gate->turnstile, NULL);
}

void wf_gate_clear(wf_gate *gate) {
    pthread_mutex_destroy(&gate->turnstile);
    pthread_rwlock_destroy(&gate->lock);
}

void wf_gate_enter(wf_gate *gate, bool exclusive) {
    pthread_mutex_lock(&gate->turnstile);
    if (exclusive)
        pthread_rwlock_wrlock(&gate->lock);
    else
        pthread_rwlock_rdlock(&gate->lock);
    pthread_mutex_unlock(&gate->turnstile);
}

void wf_gate_leave(wf_gate *gate) {
    pthread_rwlock_unlock(&gate->lock);
}

wf_status wf_use_weights(wf_net *net, wf_error *err) {
    wf_gate_enter(&net->batches, false);
    if (!net->weights_mixed)
        return WF_OK;
    wf_gate_leave(&net->batches);
    return wf_fail(err, WF_DRIVER, "the weights are only partly replaced; set them again");
}
