/* What the C examples in the docs take to be declared already. */
#include <stdio.h>

struct CUstream_st *stream;
wf_error err;
wf_model *model;
wf_device *device;
wf_net *net;
wf_net_params params;
wf_runner *runner;
wf_batcher *batcher;
wf_pool *pool;
size_t count;
uint32_t batch, threads;
const void *const *inputs;
float *const *outputs;
void *planes, *policy, *value, *left;
size_t planes_bytes, policy_bytes, value_bytes, left_bytes;
void encode_positions(void *to, uint32_t positions);

cl_context context;
cl_device_id device_id;
cl_command_queue queue;
cl_mem small;
cl_event planes_ready;

float *w, *gamma, *beta, *mean, *variance, *weights;
wf_builder *b;
wf_block *blocks;
wf_weights head, *linear;
wf_value x, board;
wf_model *build(wf_builder *builder, const float *arrays);

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
cudaGraph_t graph;
#endif
