#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "worker/channel.h"
#include "worker/engines/ort/native/ort_placement.h"
#include "worker/engines/ort/native/ort_variants.h"
#include "worker/scratch.h"
#include "worker/timing.h"

namespace assay::worker {
namespace {

// Bits in an element, by ONNX's number for the type.
constexpr std::array<size_t, 27> kBits{0,  32,  8,  8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64,
                                       64, 128, 16, 8, 8,  8,  8,  4,  4, 4, 8,  2,  2};

// ONNX Runtime numbers three types in another order than ONNX: float8e8m0 comes after those of 2 bits, not before.
constexpr int64_t kFirstReordered = 24;
constexpr int64_t kLastReordered = 26;

int64_t rotated(int64_t type, int64_t by) {
  return type < kFirstReordered || type > kLastReordered ? type : kFirstReordered + (type - kFirstReordered + by) % 3;
}

ONNXTensorElementDataType to_ort(int64_t type) { return static_cast<ONNXTensorElementDataType>(rotated(type, 2)); }
int64_t from_ort(ONNXTensorElementDataType type) { return rotated(type, 1); }

class OrtModel : public LoadedModel {
 public:
  // `sources` holds the memory that the session was made from.
  OrtModel(const Ort& ort, OrtOwner<OrtSession> session, wire::Message sources)
      : ort_(ort), sources_(std::move(sources)), session_(std::move(session)) {}

  void run(const wire::Message& request, wire::Message& reply) override {
    const std::shared_ptr<const Call> call = call_for(request);
    const std::vector<OrtValue*> outputs = results_of(*call);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (call->in_place[i] == nullptr) reply.keep(std::shared_ptr<OrtValue>(outputs[i], ort_->ReleaseValue));
    }
    for (size_t i = 0; i < outputs.size(); ++i) add_value(call->output_names[i], outputs[i], reply);
  }

  [[nodiscard]] bool reuses_results() const override { return false; }

  // One session serves any number of threads.
  std::vector<Runner> runners(const wire::Message& request, size_t streams) override {
    const Runner runner = [this, call = call_for(request)] {
      for (OrtValue* output : results_of(*call)) ort_->ReleaseValue(output);
    };
    return std::vector<Runner>(std::max<size_t>(streams, 1), runner);
  }

  // The file that the profiler has written.
  [[nodiscard]] std::string end_profiling() const {
    OrtAllocator* allocator = nullptr;
    char* path = nullptr;
    ort_.check(ort_->GetAllocatorWithDefaultOptions(&allocator));
    ort_.check(ort_->SessionEndProfiling(session_.get(), allocator, &path));
    std::string copy = path;
    ort_.check(ort_->AllocatorFree(allocator, path));
    return copy;
  }

 private:
  struct Call {
    std::vector<std::string> input_names, output_names;
    std::vector<const char*> input_keys, output_keys;
    std::vector<OrtOwner<OrtValue>> owners;
    std::vector<const OrtValue*> inputs;
    std::vector<OrtValue*> in_place;  // for each output, the input whose memory it has, or null
  };

  [[nodiscard]] std::vector<OrtValue*> results_of(const Call& call) const {
    std::vector<OrtValue*> outputs = call.in_place;
    ort_.check(ort_->Run(session_.get(), nullptr, call.input_keys.data(), call.inputs.data(), call.inputs.size(),
                         call.output_keys.data(), outputs.size(), outputs.data()));
    return outputs;
  }

  [[nodiscard]] std::shared_ptr<const Call> call_for(const wire::Message& request) const {
    auto call = std::make_shared<Call>();
    auto& [input_names, output_names, input_keys, output_keys, owners, inputs, in_place] = *call;
    const std::vector<wire::TensorView> tensors = request.tensors();
    for (size_t next = 0; next < tensors.size();) {
      const wire::TensorView& tensor = tensors[next++];
      if (tensor.dtype == wire::TensorView::kNothing) continue;
      input_names.push_back(tensor.name);
      if (tensor.dtype != wire::TensorView::kSequence) {
        inputs.push_back(owners.emplace_back(value_of(tensor)).get());
        continue;
      }
      std::vector<const OrtValue*> items(tensor.dims.at(0));
      for (const OrtValue*& item : items) item = owners.emplace_back(value_of(tensors.at(next++))).get();
      if (items.empty()) throw Failure("refused", "its C interface cannot be given an empty sequence");
      auto sequence = ort_.make(ort_->ReleaseValue, ort_->CreateValue, items.data(), items.size(), ONNX_TYPE_SEQUENCE);
      inputs.push_back(owners.emplace_back(std::move(sequence)).get());
    }
    const std::vector<std::string_view> wanted = request.all("output");
    output_names.assign(wanted.begin(), wanted.end());
    input_keys = c_strings(input_names);
    output_keys = c_strings(output_names);
    in_place.resize(wanted.size());
    const auto place = [](const auto& names, std::string_view name) {
      return static_cast<size_t>(std::find(names.begin(), names.end(), name) - names.begin());
    };
    const std::vector<std::string_view> carried = request.all("carry");
    const std::vector<std::string_view> into = request.all("into");
    for (const std::string_view name : request.all("in-place"))
      in_place.at(place(wanted, name)) =
          const_cast<OrtValue*>(inputs.at(place(input_names, into.at(place(carried, name)))));
    return call;
  }

  [[nodiscard]] OrtOwner<OrtValue> value_of(const wire::TensorView& tensor) const {
    const auto type = to_ort(tensor.dtype);
    if (tensor.dtype != wire::TensorView::kString) {
      const auto cpu =
          ort_.make(ort_->ReleaseMemoryInfo, ort_->CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault);
      return ort_.make(ort_->ReleaseValue, ort_->CreateTensorWithDataAsOrtValue, cpu.get(),
                       const_cast<char*>(tensor.data.data()), tensor.data.size(), tensor.dims.data(),
                       tensor.dims.size(), type);
    }
    OrtAllocator* allocator = nullptr;
    ort_.check(ort_->GetAllocatorWithDefaultOptions(&allocator));
    auto value = ort_.make(ort_->ReleaseValue, ort_->CreateTensorAsOrtValue, allocator, tensor.dims.data(),
                           tensor.dims.size(), type);
    const std::vector<std::string_view> views = wire::unpack_strings(tensor.data);
    const std::vector<std::string> strings(views.begin(), views.end());
    ort_.check(ort_->FillStringTensor(value.get(), c_strings(strings).data(), strings.size()));
    return value;
  }

  void add_value(const std::string& name, OrtValue* value, wire::Message& reply) const {
    int has_value = 0;
    ONNXType kind = ONNX_TYPE_UNKNOWN;
    if (value != nullptr) ort_.check(ort_->HasValue(value, &has_value));
    if (has_value != 0) ort_.check(ort_->GetValueType(value, &kind));
    if (kind == ONNX_TYPE_TENSOR) {
      reply.add_tensor(view_of(name, value, reply));
    } else if (kind != ONNX_TYPE_SEQUENCE || !add_sequence(name, value, reply)) {
      reply.add_tensor({name, has_value != 0 ? wire::TensorView::kNotATensor : wire::TensorView::kNothing, {}, {}});
    }
  }

  // A classifier's maps go as a sequence of two tensors: the keys, and a row of floats for each map. False if the maps
  // differ in their keys, or hold no floats.
  bool add_maps(const std::string& name, const OrtValue* sequence, int count, wire::Message& reply) const {
    OrtAllocator* allocator = nullptr;
    ort_.check(ort_->GetAllocatorWithDefaultOptions(&allocator));
    wire::TensorView keys;
    std::string rows;
    for (int i = 0; i < count; ++i) {
      const auto map = ort_.make(ort_->ReleaseValue, ort_->GetValue, sequence, i, allocator);
      const std::shared_ptr<OrtValue> own_keys = ort_.make(ort_->ReleaseValue, ort_->GetValue, map.get(), 0, allocator);
      const auto own_values = ort_.make(ort_->ReleaseValue, ort_->GetValue, map.get(), 1, allocator);
      const wire::TensorView own = view_of(name, own_keys.get(), reply);
      const wire::TensorView values = view_of(name, own_values.get(), reply);
      if (i == 0) {
        keys = own;
        reply.keep(own_keys);
      }
      if (own.data != keys.data || values.dtype != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) return false;
      rows += values.data;
    }
    reply.add_tensor({name, wire::TensorView::kSequence, {2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT}, {}});
    reply.add_tensor(keys);
    reply.add_tensor(
        {name, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, {count, keys.dims.at(0)}, reply.keep(std::move(rows))});
    return true;
  }

  // False for a sequence of anything but tensors or maps. An empty one goes without a type.
  bool add_sequence(const std::string& name, const OrtValue* sequence, wire::Message& reply) const {
    size_t count = 0;
    OrtAllocator* allocator = nullptr;
    ort_.check(ort_->GetValueCount(sequence, &count));
    ort_.check(ort_->GetAllocatorWithDefaultOptions(&allocator));
    std::vector<wire::TensorView> items;
    for (int i = 0; i < static_cast<int>(count); ++i) {
      const std::shared_ptr<OrtValue> item = ort_.make(ort_->ReleaseValue, ort_->GetValue, sequence, i, allocator);
      ONNXType kind = ONNX_TYPE_UNKNOWN;
      ort_.check(ort_->GetValueType(item.get(), &kind));
      if (kind != ONNX_TYPE_TENSOR)
        return kind == ONNX_TYPE_MAP && add_maps(name, sequence, static_cast<int>(count), reply);
      reply.keep(item);
      items.push_back(view_of(name, item.get(), reply));
    }
    reply.add_tensor(
        {name, wire::TensorView::kSequence, {static_cast<int64_t>(count), count > 0 ? items[0].dtype : 0}, {}});
    for (const wire::TensorView& item : items) reply.add_tensor(item);
    return true;
  }

  wire::TensorView view_of(const std::string& name, OrtValue* value, wire::Message& keeper) const {
    wire::TensorView view{name, wire::TensorView::kNotATensor, {}, {}};

    const auto info = ort_.make(ort_->ReleaseTensorTypeAndShapeInfo, ort_->GetTensorTypeAndShape, value);
    ONNXTensorElementDataType type{};
    size_t rank = 0;
    size_t count = 0;
    ort_.check(ort_->GetTensorElementType(info.get(), &type));
    ort_.check(ort_->GetDimensionsCount(info.get(), &rank));
    ort_.check(ort_->GetTensorShapeElementCount(info.get(), &count));
    view.dtype = from_ort(type);
    view.dims.resize(rank);
    ort_.check(ort_->GetDimensions(info.get(), view.dims.data(), rank));
    if (view.dtype == wire::TensorView::kString) {
      view.data = keeper.keep(strings_of(value, count));
    } else if (count > 0) {
      void* data = nullptr;
      ort_.check(ort_->GetTensorMutableData(value, &data));
      view.data = {static_cast<const char*>(data), (count * kBits.at(view.dtype) + 7) / 8};
    }
    return view;
  }

  [[nodiscard]] std::string strings_of(const OrtValue* value, size_t count) const {
    std::string packed;
    for (size_t i = 0; i < count; ++i) {
      size_t length = 0;
      ort_.check(ort_->GetStringTensorElementLength(value, i, &length));
      std::string string(length, '\0');
      ort_.check(ort_->GetStringTensorElement(value, length, i, string.data()));
      packed += wire::pack_strings({string});
    }
    return packed;
  }

  const Ort& ort_;
  wire::Message sources_;
  OrtOwner<OrtSession> session_;
};

// The minor version from which a model in memory can be told the folder of its external data.
constexpr int kFirstWithFolder = 22;

class OrtBackend : public Backend {
 public:
  OrtBackend(const wire::Message& hello, const Options& options)
      : ort_(hello.all("library")),
        env_(ort_.make(ort_->ReleaseEnv, ort_->CreateEnvWithCustomLogger, &OrtBackend::receive_log,
                       static_cast<void*>(this), ORT_LOGGING_LEVEL_WARNING, "assay")),
        settings_(ort_, env_.get(), options) {
    ort_.check(ort_->DisableTelemetryEvents(env_.get()));
    if (!settings_.has_exact_arena()) return;
    constexpr int kSameAsRequested = 1;
    const auto cpu =
        ort_.make(ort_->ReleaseMemoryInfo, ort_->CreateCpuMemoryInfo, OrtArenaAllocator, OrtMemTypeDefault);
    const auto arena = ort_.make(ort_->ReleaseArenaCfg, ort_->CreateArenaCfg, size_t{0}, kSameAsRequested, -1, -1);
    ort_.check(ort_->CreateAndRegisterAllocator(env_.get(), cpu.get(), arena.get()));
  }

  void describe(wire::Message& reply) const override {
    reply.add("title", "onnxruntime").add("version", ort_.version()).add("library", ort_.library());
    reply.add("device", settings_.provider()).add("precision", settings_.precision());
    reply.add("ability", "paths").add("ability", "files");
    if (!settings_.wants_cpu()) reply.add("ability", "undeclared");
    if (settings_.provider() == "QNN") {
      reply.add("ability", "fixed-shapes").add("ability", "static-files").add("ability", "integer-units");
      reply.add("finer-option", "provider.enable_htp_fp16_precision=0");
    }
    if (settings_.provider() == "WebGpu") reply.add("finer-option", "provider.enableMatmulFp32Accumulation=1");
    if (settings_.provider() == "CUDA" && !settings_.has_provider_option("use_tf32"))
      reply.add("full-precision", "provider.use_tf32=0");
    if (settings_.plugin() != nullptr) settings_.plugin()->describe(reply);
    for (const std::string& provider : settings_.available_providers()) reply.add("available-device", provider);
  }

  std::unique_ptr<LoadedModel> load(const wire::Message& request, wire::Message& reply) override {
    auto model = create(request, settings_.with(options_in(request)).session_options());
    if (!settings_.wants_cpu()) placements_.report(settings_.second_provider(), reply);
    return model;
  }

  // The profiler names the nodes of the optimised graph, so that graph goes along, without its weights.
  void profile(const wire::Message& request, wire::Message& reply) override {
    const ScratchFolder scratch;
    const std::string& folder = scratch.path();
    const auto options = settings_.session_options();
    ort_.check(ort_->EnableProfiling(options.get(), (folder + "/trace").c_str()));
    if (settings_.wants_cpu()) {  // What another provider has compiled cannot be saved.
      ort_.check(ort_->SetOptimizedModelFilePath(options.get(), (folder + "/graph").c_str()));
      ort_.check(ort_->AddSessionConfigEntry(options.get(), "session.optimized_model_external_initializers_file_name",
                                             "weights"));
    }
    const std::unique_ptr<OrtModel> model = create(request, options);
    const Runner run = model->runners(request, 1)[0];
    for (int i = std::stoi(request.get("runs")); i > 0; --i) run();
    reply.add("ort-trace", content_of(model->end_profiling())).add("graph", content_of(folder + "/graph"));
  }

  void list_variants(const wire::Message& request, wire::Message& reply) override {
    const OrtSettings settings = settings_.with(options_in(request));
    const auto options = settings.session_options();
    ort_.check(ort_->SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_INFO));
    optimizers_.take();
    create(request, options);
    placements_.report(settings.second_provider(), reply);
    add_variants(optimizers_.take(!request.all("all").empty()), settings, reply);
  }

 private:
  static void receive_log(void* backend, OrtLoggingLevel level, const char* /*category*/, const char* /*id*/,
                          const char* location, const char* message) {
    if (level >= ORT_LOGGING_LEVEL_WARNING) std::fprintf(stderr, "%s\n", message);
    OrtBackend& self = *static_cast<OrtBackend*>(backend);
    self.optimizers_.read(message);
    if (std::string_view(location).find("VerifyEachNodeIsAssignedToAnEp") != std::string_view::npos) {
      self.placements_.read(message);
    }
  }

  std::unique_ptr<OrtModel> create(const wire::Message& request, const OrtOwner<OrtSessionOptions>& options) {
    wire::Message sources;
    OrtSession* session = nullptr;
    const std::string path = request.get("path");
    // Threads spin from their start, while assay needs the cores. A model that is not the user's file is one of many
    // cut-outs, each run once.
    if (request.all("timed").empty()) {
      if (path.empty()) configure_unless_given(options.get(), "session.intra_op.allow_spinning", "0");
      configure_unless_given(options.get(), "session.intra_op.spin_duration_us", "2000");
    }
    if (!path.empty()) {
      ort_.check(ort_->CreateSession(env_.get(), path.c_str(), options.get(), &session));
    } else {
      add_weight_files(request, options.get(), sources);
      const std::string_view model = request.all("model").at(0);
      ort_.check(ort_->CreateSessionFromArray(env_.get(), model.data(), model.size(), options.get(), &session));
    }

    return std::make_unique<OrtModel>(ort_, OrtOwner<OrtSession>(session, ort_->ReleaseSession), std::move(sources));
  }

  void configure_unless_given(OrtSessionOptions* options, const char* key, const char* value) const {
    int is_given = 0;
    ort_.check(ort_->HasSessionConfigEntry(options, key, &is_given));
    if (is_given == 0) ort_.check(ort_->AddSessionConfigEntry(options, key, value));
  }

  void add_weight_files(const wire::Message& request, OrtSessionOptions* options, wire::Message& keeper) const {
    const std::vector<std::string_view> paths = request.all("file");
    // From a folder it maps the weights, and from memory it copies them.
    if (paths.size() == 1 && settings_.wants_cpu() && ort_.minor_version() >= kFirstWithFolder) {
      const std::string folder(paths[0].substr(0, paths[0].rfind('/') + 1));
      ort_.check(
          ort_->AddSessionConfigEntry(options, "session.model_external_initializers_file_folder_path", folder.c_str()));
      return;
    }
    std::vector<std::string> locations;
    std::vector<char*> starts;
    std::vector<size_t> sizes;
    for (const std::string_view path : paths) {
      const Descriptor file(::open(std::string(path).c_str(), O_RDONLY | O_CLOEXEC));
      if (!file) throw Failure("refused", "cannot open " + std::string(path));
      auto [bytes, owner] = wire::map_file(file.get());
      keeper.keep(std::move(owner));
      locations.emplace_back(path.substr(path.rfind('/') + 1));
      starts.push_back(const_cast<char*>(bytes.data()));
      sizes.push_back(bytes.size());
    }
    if (locations.empty()) return;
    ort_.check(ort_->AddExternalInitializersFromFilesInMemory(options, c_strings(locations).data(), starts.data(),
                                                              sizes.data(), locations.size()));
  }

  Ort ort_;
  PlacementLog placements_;
  OptimizerLog optimizers_;
  OrtOwner<OrtEnv> env_;
  OrtSettings settings_;
};

std::unique_ptr<Backend> open_ort(const wire::Message& hello, const Options& options) {
  return std::make_unique<OrtBackend>(hello, options);
}

const Register kEngine("ort", open_ort);

}  // namespace
}  // namespace assay::worker
