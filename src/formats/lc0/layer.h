/* Decodes the tensors of an lc0 file. Failures go to the message's `error`; after one, these
 * functions do nothing. What they have allocated stays in the result, for its owner to free. */
#pragma once

#include "formats/lc0/net.h"
#include "formats/protobuf.h"

/* The Layer message in field `number`, in any encoding. An absent one has no elements. */
wf_array wf_lc0_decode_tensor(wf_pb_message parent, uint32_t number);

/* A Conv message, with its batch norm folded in. */
void wf_lc0_decode_conv(wf_pb_message conv, wf_lc0_layer *layer);
