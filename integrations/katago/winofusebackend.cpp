// KataGo's NeuralNet interface, on winofuse. README.md has the options.
#include <winofuse/winofuse.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iostream>
#include <mutex>
#include <numeric>

#include "../neuralnet/nneval.h"
#include "../neuralnet/nninterface.h"

namespace {

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
    wf_error err;
    if (function(arguments..., &err) != WF_OK)
        throw StringError(std::string("winofuse: ") + err.message);
}

template <typename T, typename Function, typename... Arguments>
Owned<T> make(void (*destroy)(T *), Function function, Arguments... arguments) {
    T *made = nullptr;
    call(function, arguments..., &made);
    return {made, destroy};
}

enum Input {
    PLANES,
    GLOBALS,
    META
};

enum Output {
    POLICY,
    VALUE,
    SCORE,
    OWNERSHIP
};

} // namespace

struct LoadedModel {
    ModelDesc desc;
    Owned<wf_model> model{nullptr, wf_model_destroy};
};

struct ComputeContext {
    Owned<wf_model> model{nullptr, wf_model_destroy}; // on the buffer's board
    wf_net_params params = WF_NET_PARAMS_INIT;
    std::string usualDevice;
    // For each symmetry and each point that the net sees, that point in the engine's buffers.
    std::array<std::vector<int>, SymmetryHelpers::NUM_SYMMETRIES> sources;
    std::mutex mutex;
    std::vector<std::pair<std::string, Owned<wf_net>>> nets; // by device
};

struct ComputeHandle {
    const ComputeContext *context;
    wf_net *net;
    Owned<wf_slot> slot;
    std::vector<uint8_t> planes; // of one row, not yet turned
};

struct InputBuffers {}; // rows go straight into the handle's slot

void NeuralNet::globalInitialize() {
}

void NeuralNet::globalCleanup() {
}

void NeuralNet::printDevices() {
    auto list = make(wf_device_list_destroy, wf_device_list_create);
    for (uint32_t i = 0; const wf_device_info *info = wf_device_list_get(list.get(), i); i++)
        if (info->kind != WF_DEVICE_REFERENCE)
            std::cout << "Found device " << i << ": " << info->name << " (" << info->id << ")\n";
}

// ---- Models ----

LoadedModel *NeuralNet::loadModelFile(const std::string &file, const std::string &expectedSha256) {
    auto loaded = std::make_unique<LoadedModel>();
    ModelDesc::loadFromFileMaybeGZipped(file, loaded->desc, expectedSha256);
    loaded->desc.releaseWeights();
    loaded->model = make(wf_model_destroy, wf_model_load, file.c_str());
    return loaded.release();
}

void NeuralNet::freeLoadedModel(LoadedModel *loaded) {
    delete loaded;
}

const ModelDesc &NeuralNet::getModelDesc(const LoadedModel *loaded) {
    return loaded->desc;
}

// ---- Contexts and handles ----

// The place of the key's value among the names.
static uint32_t choiceOf(ConfigParser &cfg, const std::string &key,
                         const std::vector<std::string> &names, uint32_t usual) {
    if (!cfg.contains(key))
        return usual;
    std::string name = cfg.getString(key, {names.begin(), names.end()});
    return std::find(names.begin(), names.end(), name) - names.begin();
}

// testgpuerror makes its fp32 net by turning useFP16 off, so that prevails.
static uint32_t precisionOf(enabled_t useFP16, ConfigParser &cfg) {
    uint32_t usual = useFP16 == enabled_t::True ? WF_PRECISION_FP16 : WF_PRECISION_AUTO;
    uint32_t asked = choiceOf(cfg, "winofusePrecision", {"auto", "fp32", "fp16", "fp8"}, usual);
    return useFP16 == enabled_t::False ? WF_PRECISION_FP32 : asked;
}

ComputeContext *NeuralNet::createComputeContext(const std::vector<int> &gpuIdxs, Logger *,
                                                int nnXLen, int nnYLen, const std::string &,
                                                enabled_t useFP16, const LoadedModel *loaded,
                                                ConfigParser &cfg) {
    auto context = std::make_unique<ComputeContext>();
    context->model =
        make(wf_model_destroy, wf_model_with_board, loaded->model.get(), nnYLen, nnXLen);
    context->usualDevice =
        cfg.contains("winofuseDevice") ? cfg.getString("winofuseDevice") : "auto";

    const char *serversKey = "numNNServerThreadsPerModel";
    size_t servers = cfg.contains(serversKey) ? cfg.getInt(serversKey, 1, 1024) : 1;
    wf_net_params &params = context->params;
    params.slots = std::min<size_t>(64, (servers + gpuIdxs.size() - 1) / gpuIdxs.size());
    params.precision = precisionOf(useFP16, cfg);
    params.sums = choiceOf(cfg, "winofuseSums", {"auto", "fp32", "fp16"}, WF_SUMS_AUTO);
    if (params.precision == WF_PRECISION_FP32)
        params.sums = WF_SUMS_AUTO;
    params.input_type = WF_INPUT_UINT8; // the planes hold only 0 and 1
    params.cache_folder = wf_user_cache_folder();

    std::vector<float> points(nnXLen * nnYLen), turned(points.size());
    std::iota(points.begin(), points.end(), 0.0f);
    for (int symmetry = 0; symmetry < SymmetryHelpers::NUM_SYMMETRIES; symmetry++) {
        SymmetryHelpers::copyInputsWithSymmetry(points.data(), turned.data(), 1, nnYLen, nnXLen, 1,
                                                false, symmetry);
        context->sources[symmetry].assign(turned.begin(), turned.end());
    }
    return context.release();
}

void NeuralNet::freeComputeContext(ComputeContext *context) {
    delete context;
}

static std::string deviceAt(int index) {
    auto list = make(wf_device_list_destroy, wf_device_list_create);
    const wf_device_info *info = wf_device_list_get(list.get(), index);
    if (!info || info->kind == WF_DEVICE_REFERENCE)
        throw StringError("winofuse: there is no device " + std::to_string(index));
    return info->id;
}

// Server threads on one device share a net, as far as its slots go.
ComputeHandle *NeuralNet::createComputeHandle(ComputeContext *context, const LoadedModel *,
                                              Logger *logger, int maxBatchSize, bool, bool useNHWC,
                                              int gpuIdx, int) {
    const std::string id = gpuIdx < 0 ? context->usualDevice : deviceAt(gpuIdx);
    std::lock_guard<std::mutex> lock(context->mutex);
    wf_net *net = nullptr;
    wf_slot *slot = nullptr;
    for (const auto &[device, candidate] : context->nets)
        if (!net && device == id && wf_net_acquire(candidate.get(), &slot, nullptr) == WF_OK)
            net = candidate.get();
    if (!net) {
        context->params.max_batch = maxBatchSize;
        context->params.layout = useNHWC ? WF_LAYOUT_NHWC : WF_LAYOUT_NCHW;
        auto device = make(wf_device_destroy, wf_device_open, id.c_str());
        auto made = make(wf_net_destroy, wf_net_create, device.get(), context->model.get(),
                         &context->params);
        net = context->nets.emplace_back(id, std::move(made)).second.get();
        call(wf_net_acquire, net, &slot);
        const wf_device_info *info = wf_net_get_device_info(net);
        if (logger)
            logger->write(
                Global::strprintf("winofuse %s on %s, %s", wf_version(), info->id, info->name));
        for (uint32_t i = 0; logger && wf_net_warning(net, i); i++)
            logger->write(std::string("WARNING: winofuse: ") + wf_net_warning(net, i));
    }
    Owned<wf_slot> owned(slot, wf_slot_release);
    call(wf_slot_prepare, slot, maxBatchSize);
    return new ComputeHandle{context, net, std::move(owned),
                             std::vector<uint8_t>(wf_net_input_bytes(net, PLANES))};
}

void NeuralNet::freeComputeHandle(ComputeHandle *handle) {
    delete handle;
}

bool NeuralNet::isUsingFP16(const ComputeHandle *handle) {
    return wf_net_get_params(handle->net)->precision != WF_PRECISION_FP32;
}

bool NeuralNet::setIsWarmup(const ComputeHandle *, bool) {
    return false;
}

InputBuffers *NeuralNet::createInputBuffers(const LoadedModel *, int, int, int) {
    return new InputBuffers;
}

void NeuralNet::freeInputBuffers(InputBuffers *buffers) {
    delete buffers;
}

// ---- Batches ----

static void writeRow(ComputeHandle &handle, size_t row, const NNResultBuf &in) {
    auto place = [&](Input input) {
        return static_cast<uint8_t *>(wf_slot_input(handle.slot.get(), input)) +
               row * wf_net_input_bytes(handle.net, input);
    };
    std::memcpy(place(GLOBALS), in.rowGlobalBuf.data(), wf_net_input_bytes(handle.net, GLOBALS));
    if (in.hasRowMeta)
        std::memcpy(place(META), in.rowMetaBuf.data(), wf_net_input_bytes(handle.net, META));

    const size_t size = handle.planes.size();
    uint8_t *planes = handle.planes.data(), *out = place(PLANES);
    std::copy_n(in.rowSpatialBuf.data(), size, planes);
    const std::vector<int> &sources = handle.context->sources[in.symmetry];
    if (wf_net_get_params(handle.net)->layout == WF_LAYOUT_NHWC) {
        const size_t channels = size / sources.size();
        for (int point : sources)
            out = std::copy_n(planes + point * channels, channels, out);
    } else {
        for (const uint8_t *plane = planes; plane < planes + size; plane += sources.size())
            for (int point : sources)
                *out++ = plane[point];
    }
}

static void readRow(const ComputeHandle &handle, size_t row, const NNResultBuf &in, NNOutput &out) {
    auto width = [&](Output output) {
        return wf_net_output_bytes(handle.net, output) / sizeof(float);
    };
    auto place = [&](Output output) {
        return wf_slot_output(handle.slot.get(), output) + row * width(output);
    };
    const std::vector<int> &sources = handle.context->sources[in.symmetry];
    const size_t points = sources.size(); // and the pass comes after them
    const float *usual = place(POLICY);
    const float *optimistic = width(POLICY) > points + 1 ? usual + points + 1 : usual;
    const auto optimism = static_cast<float>(in.policyOptimism);
    for (size_t i = 0; i <= points; i++)
        out.policyProbs[i < points ? sources[i] : i] =
            usual[i] + optimism * (optimistic[i] - usual[i]);

    const float *value = place(VALUE), *score = place(SCORE), *ownership = place(OWNERSHIP);
    out.whiteWinProb = value[0];
    out.whiteLossProb = value[1];
    out.whiteNoResultProb = value[2];
    out.whiteScoreMean = score[0];
    out.whiteScoreMeanSq = score[1];
    out.whiteLead = score[2];
    out.varTimeLeft = score[3];
    out.shorttermWinlossError = width(SCORE) > 4 ? score[4] : 0;
    out.shorttermScoreError = width(SCORE) > 4 ? score[5] : 0;
    for (size_t i = 0; out.whiteOwnerMap && i < points; i++)
        out.whiteOwnerMap[sources[i]] = ownership[i];
}

void NeuralNet::getOutput(ComputeHandle *handle, InputBuffers *, int rows, NNResultBuf **inputs,
                          std::vector<NNOutput *> &outputs) {
    for (int row = 0; row < rows; row++)
        writeRow(*handle, row, *inputs[row]);
    call(wf_slot_submit, handle->slot.get(), rows);
    call(wf_slot_wait, handle->slot.get());
    for (int row = 0; row < rows; row++)
        readRow(*handle, row, *inputs[row], *outputs[row]);
}

// ---- Single layers, which winofuse does not run ----

using Floats = std::vector<float>;

bool NeuralNet::testEvaluateConv(const ConvLayerDesc *, int, int, int, bool, bool, const Floats &,
                                 Floats &) {
    return false;
}

bool NeuralNet::testEvaluateBatchNorm(const BatchNormLayerDesc *, int, int, int, bool, bool,
                                      const Floats &, const Floats &, Floats &) {
    return false;
}

bool NeuralNet::testEvaluateResidualBlock(const ResidualBlockDesc *, int, int, int, bool, bool,
                                          const Floats &, const Floats &, Floats &) {
    return false;
}

bool NeuralNet::testEvaluateGlobalPoolingResidualBlock(const GlobalPoolingResidualBlockDesc *, int,
                                                       int, int, bool, bool, const Floats &,
                                                       const Floats &, Floats &) {
    return false;
}
