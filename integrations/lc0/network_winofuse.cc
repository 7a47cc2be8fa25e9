// lc0's Network interface, on winofuse. README.md has the options.
#include <winofuse/winofuse.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <sstream>
#include <utility>

#include "neural/factory.h"
#include "utils/logging.h"

namespace lczero {
namespace {

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

template <typename Function, typename... Arguments>
void Call(Function function, Arguments... arguments) {
    wf_error err;
    if (function(arguments..., &err) != WF_OK)
        throw Exception(std::string("winofuse: ") + err.message);
}

template <typename T, typename Function, typename... Arguments>
Owned<T> Make(void (*destroy)(T *), Function function, Arguments... arguments) {
    T *made = nullptr;
    Call(function, arguments..., &made);
    return {made, destroy};
}

int Option(const OptionsDict &options, const std::string &key, int usual, int least, int most) {
    int value = options.GetOrDefault<int>(key, usual);
    if (value < least || value > most)
        throw Exception("winofuse: " + key + " must be from " + std::to_string(least) + " to " +
                        std::to_string(most));
    return value;
}

// A wf_precision or a wf_sums, whose values are in the same order.
uint32_t FloatType(const OptionsDict &options, const std::string &key, bool has_fp8) {
    const std::array names{"auto", "fp32", "fp16", "fp8"};
    auto end = names.end() - !has_fp8;
    auto found = std::find(names.begin(), end, options.GetOrDefault<std::string>(key, "auto"));
    if (found == end)
        throw Exception("winofuse: " + key + " must be auto, fp32" +
                        (has_fp8 ? ", fp16 or fp8" : " or fp16"));
    return found - names.begin();
}

std::string DeviceIds(const OptionsDict &options) {
    if (!options.Exists<int>("gpu"))
        return options.GetOrDefault<std::string>("device", "auto");
    int gpu = options.Get<int>("gpu");
    auto list = Make(wf_device_list_destroy, wf_device_list_create);
    const wf_device_info *info = wf_device_list_get(list.get(), gpu);
    if (!info || info->kind == WF_DEVICE_REFERENCE)
        throw Exception("winofuse: there is no gpu " + std::to_string(gpu));
    return info->id;
}

enum Output {
    kPolicy,
    kValue,
    kMovesLeft,
    kOutputs
};

Owned<wf_model> LoadModel(const WeightsFile &file, const OptionsDict &options, bool moves_left) {
    const std::string bytes = file.OutputAsString();
    const auto policy = options.GetOrDefault<std::string>("policy_head", "vanilla");
    const auto value = options.GetOrDefault<std::string>("value_head", "winner");
    wf_load_params params = WF_LOAD_PARAMS_INIT;
    params.policy_head = policy.c_str();
    params.value_head = value.c_str();
    auto whole =
        Make(wf_model_destroy, wf_model_load_memory_with, bytes.data(), bytes.size(), &params);
    const char *const names[kOutputs] = {"policy", "value", "moves_left"};
    return Make(wf_model_destroy, wf_model_with_outputs, whole.get(), names, 2 + moves_left);
}

struct Lane {
    wf_slot *slot;
    size_t net;
};

class Computation;

class WinofuseNetwork : public Network {
  public:
    WinofuseNetwork(const WeightsFile &file, const OptionsDict &options) {
        const auto &format = file.format().network_format();
        capabilities_ = {format.input(), format.output(), format.moves_left()};
        if (!options.GetOrDefault<bool>("mlh", true))
            capabilities_.moves_left = pblczero::NetworkFormat::MOVES_LEFT_NONE;
        threads_ = 1 + options.GetOrDefault<bool>("multi_stream", false);

        wf_net_params params = WF_NET_PARAMS_INIT;
        params.max_batch = max_batch_ = Option(options, "max_batch", 1024, 1, 1024);
        params.slots = Option(options, "slots", threads_ + 1, 1, 64);
        params.precision = FloatType(options, "precision", true);
        params.sums = FloatType(options, "sums", false);
        params.input_type = WF_INPUT_PACKED;
        params.cache_folder = wf_user_cache_folder();
        std::istringstream ids(DeviceIds(options) + ",");
        auto model = LoadModel(file, options, capabilities_.has_mlh());
        for (std::string id; std::getline(ids, id, ',');)
            AddDevice(id, model.get(), params);
        for (int i = 0; i < kOutputs; i++)
            widths_[i] = wf_net_output_bytes(nets_[0].get(), i) / sizeof(float);
    }

    const NetworkCapabilities &GetCapabilities() const override {
        return capabilities_;
    }
    int GetThreads() const override {
        return threads_ * nets_.size();
    }
    bool IsCpu() const override {
        return Device().kind <= WF_DEVICE_CPU;
    }
    // On CUDA it is that of lc0's own backend, so that the search is the same.
    int GetMiniBatchSize() const override {
        bool cuda = std::string_view(Device().id).starts_with("cuda");
        return std::min<int>(max_batch_, cuda ? 2 * Device().compute_units : IsCpu() ? 16 : 256);
    }
    std::unique_ptr<NetworkComputation> NewComputation() override;

  private:
    friend class Computation;

    const wf_device_info &Device() const {
        return *wf_net_get_device_info(nets_[0].get());
    }

    void AddDevice(const std::string &id, const wf_model *model, const wf_net_params &params) {
        auto device = Make(wf_device_destroy, wf_device_open, id.c_str());
        nets_.push_back(Make(wf_net_destroy, wf_net_create_from, device.get(), model, &params,
                             nets_.empty() ? nullptr : nets_[0].get()));
        wf_net *net = nets_.back().get();
        const wf_device_info *info = wf_net_get_device_info(net);
        CERR << "winofuse " << wf_version() << " on " << info->id << ", " << info->name;
        for (uint32_t i = 0; wf_net_warning(net, i); i++)
            CERR << "WARNING: winofuse: " << wf_net_warning(net, i);
        busy_.push_back(0);
        for (uint32_t i = 0; i < params.slots; i++) {
            Lane &lane = free_.emplace_back(Lane{nullptr, nets_.size() - 1});
            Call(wf_net_acquire, net, &lane.slot);
            Call(wf_slot_prepare, lane.slot, GetMiniBatchSize());
        }
    }

    NetworkCapabilities capabilities_;
    int threads_;
    size_t max_batch_;
    std::array<size_t, kOutputs> widths_;
    std::vector<Owned<wf_net>> nets_;

    std::mutex mutex_; // for the rest
    std::condition_variable changed_;
    std::vector<Lane> free_;
    std::vector<int> busy_;             // lanes taken of each net
    std::vector<Computation *> unread_; // computed, and still on their lanes
};

// It takes a lane only to compute, and keeps it so that results are read where they arrive. But
// its reader may be waiting for another computation, as demux does. So until reading begins, one
// that finds no lane may copy these results out and take this one.
class Computation : public NetworkComputation {
  public:
    explicit Computation(WinofuseNetwork &network) : network_(network) {
    }
    ~Computation() override {
        std::lock_guard lock(network_.mutex_);
        GiveBack();
    }

    void AddInput(InputPlanes &&input) override {
        inputs_.push_back(std::move(input));
    }
    int GetBatchSize() const override {
        return inputs_.size();
    }

    void ComputeBlocking() override {
        if (inputs_.empty())
            return;
        TakeLane();
        const size_t most = network_.max_batch_;
        for (size_t first = 0; first < inputs_.size(); first += most) {
            size_t count = std::min(most, inputs_.size() - first);
            Evaluate(first, count);
            if (count < inputs_.size())
                CopyOut(first, count);
        }
        std::lock_guard lock(network_.mutex_);
        if (inputs_.size() > most)
            return GiveBack();
        network_.unread_.push_back(this);
        network_.changed_.notify_one();
    }

    float GetQVal(int sample) const override {
        const float *value = Row(kValue, sample);
        return network_.widths_[kValue] == 3 ? value[0] - value[2] : value[0];
    }
    float GetDVal(int sample) const override {
        return network_.widths_[kValue] == 3 ? Row(kValue, sample)[1] : 0;
    }
    float GetMVal(int sample) const override {
        return network_.widths_[kMovesLeft] ? *Row(kMovesLeft, sample) : 0;
    }
    float GetPVal(int sample, int move) const override {
        return Row(kPolicy, sample)[move];
    }

  private:
    // Of the net with the least to do, the lane that was used last.
    void TakeLane() {
        auto &n = network_;
        std::unique_lock lock(n.mutex_);
        n.changed_.wait(lock, [&] { return !n.free_.empty() || !n.unread_.empty(); });
        if (n.free_.empty()) {
            Computation *other = n.unread_.front();
            other->CopyOut(0, other->inputs_.size());
            other->GiveBack();
        }
        auto best = std::min_element(n.free_.rbegin(), n.free_.rend(), [&](Lane a, Lane b) {
            return n.busy_[a.net] < n.busy_[b.net];
        });
        lane_ = *best;
        n.free_.erase(std::next(best).base());
        n.busy_[lane_.net]++;
    }

    // The network's mutex is held.
    void GiveBack() {
        if (!lane_.slot)
            return;
        std::erase(network_.unread_, this);
        network_.busy_[lane_.net]--;
        network_.free_.push_back(std::exchange(lane_, {}));
        network_.changed_.notify_one();
    }

    void Evaluate(size_t first, size_t count) {
        auto *packed = static_cast<wf_packed_plane *>(wf_slot_input(lane_.slot, 0));
        for (size_t i = first; packed && i < first + count; i++)
            for (const InputPlane &plane : inputs_[i])
                *packed++ = {plane.mask, plane.value};
        Call(wf_slot_submit, lane_.slot, count);
        Call(wf_slot_wait, lane_.slot);
        for (int i = 0; i < kOutputs; i++)
            outputs_[i] = wf_slot_output(lane_.slot, i);
    }

    void CopyOut(size_t first, size_t count) {
        for (int i = 0; i < kOutputs; i++) {
            const size_t width = network_.widths_[i];
            copies_[i].resize(inputs_.size() * width);
            std::copy_n(outputs_[i], count * width, copies_[i].data() + first * width);
            outputs_[i] = copies_[i].data();
        }
    }

    const float *Row(Output output, int sample) const {
        if (!reading_) {
            std::lock_guard lock(network_.mutex_);
            std::erase(network_.unread_, this);
            reading_ = true;
        }
        return outputs_[output] + sample * network_.widths_[output];
    }

    WinofuseNetwork &network_;
    std::vector<InputPlanes> inputs_;
    Lane lane_{};
    std::array<const float *, kOutputs> outputs_{};
    std::array<std::vector<float>, kOutputs> copies_;
    mutable std::atomic<bool> reading_ = false;
};

std::unique_ptr<NetworkComputation> WinofuseNetwork::NewComputation() {
    return std::make_unique<Computation>(*this);
}

std::unique_ptr<Network> MakeNetwork(const std::optional<WeightsFile> &file,
                                     const OptionsDict &options) {
    if (!file)
        throw Exception("The winofuse backend needs a network file.");
    return std::make_unique<WinofuseNetwork>(*file, options);
}

REGISTER_NETWORK("winofuse", MakeNetwork, 110)

} // namespace
} // namespace lczero
