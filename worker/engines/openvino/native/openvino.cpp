#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "worker/channel.h"
#include "worker/engines/openvino/native/openvino_api.h"
#include "worker/engines/openvino/native/openvino_ports.h"

namespace assay::worker {
namespace {

using CompiledModel = OpenVino::CompiledModel;
using Core = OpenVino::Core;

constexpr const char* kPrecision = "INFERENCE_PRECISION_HINT";
constexpr int64_t kUint8 = 2;

// The headers of the oldest releases, which a board may have, do not declare it.
constexpr OpenVino::Symbol<ov_status_e(const ov_core_t*, const char*)> kAddExtension{"ov_core_add_extension"};

// What precision a device takes is known only once it has compiled something.
constexpr std::string_view kSmallestModel = R"(<?xml version="1.0"?><net name="n" version="11"><layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="1" element_type="f32"/>
<output><port id="0" precision="FP32"><dim>1</dim></port></output></layer>
<layer id="1" name="y" type="Result" version="opset1"><input><port id="0"><dim>1</dim></port></input></layer></layers>
<edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>)";

std::string uppercase(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

struct Settings {
  std::string device = "CPU";
  std::vector<std::string> extensions;
  Options properties;
  bool copies_inputs = false;

  [[nodiscard]] Settings with(const Options& options) const {
    Settings changed = *this;
    for (const auto& [key, value] : options) changed.set(key, value);
    return changed;
  }

  void set(const std::string& key, const std::string& value) {
    if (key == "device") {
      device = uppercase(value);
    } else if (key == "precision") {
      properties[kPrecision] = one_of(key, value, {"f32", "bf16", "f16"});
    } else if (key == "mode") {
      properties["EXECUTION_MODE_HINT"] = uppercase(one_of(key, value, {"accuracy", "performance"}));
    } else if (key == "threads") {
      properties["INFERENCE_NUM_THREADS"] = std::to_string(parse_threads(value));
    } else if (key == "hint") {
      properties["PERFORMANCE_HINT"] = uppercase(one_of(key, value, {"latency", "throughput"}));
    } else if (key == "streams") {
      properties["NUM_STREAMS"] = value;
    } else if (key == "pin") {
      properties["ENABLE_CPU_PINNING"] = one_of(key, value, {"on", "off"}) == "on" ? "YES" : "NO";
    } else if (key == "inputs") {
      copies_inputs = one_of(key, value, {"shared", "copied"}) == "copied";
    } else if (key == "extension") {
      extensions = paths_in(value);
    } else if (starts_with(key, "property.")) {
      properties[key.substr(key.find('.') + 1)] = value;
    } else {
      no_such_option("openvino", key,
                     {"lib", "device", "precision", "mode", "threads", "hint", "streams", "pin", "inputs", "extension",
                      "property.KEY"});
    }
  }
};

class OpenVinoModel : public LoadedModel {
 public:
  // `sources` has the memory that the model was made from, and its fields `tap` name the last outputs.
  OpenVinoModel(const OpenVino& ov, CompiledModel compiled, wire::Message sources, bool copies_inputs)
      : ov_(ov),
        copies_inputs_(copies_inputs),
        sources_(std::move(sources)),
        taps_(sources_.all("tap")),
        compiled_(std::move(compiled)),
        inputs_(match_inputs(ov, compiled_, sources_)),
        requests_{new_request()} {
    // OpenVINO has its own copy of an ONNX model's weights.
    if (sources_.all("compiled").empty()) sources_ = wire::Message("load");
  }

  // Several requests run asynchronously, on the device's streams.
  std::vector<Runner> runners(const wire::Message& request, size_t streams) override {
    if (streams == 0) streams = std::stoul(ov_.property_of(compiled_, "OPTIMAL_NUMBER_OF_INFER_REQUESTS"));
    while (requests_.size() < streams) requests_.push_back(new_request());
    const auto start = ov_[streams > 1 ? ASSAY_OV(ov_infer_request_start_async) : ASSAY_OV(ov_infer_request_infer)];
    const auto wait = streams > 1 ? ov_[ASSAY_OV(ov_infer_request_wait)] : nullptr;
    std::vector<Runner> all;
    for (size_t i = 0; i < streams; ++i) {
      const std::vector<wire::TensorView> given = request.tensors();
      std::vector<wire::TensorView> fed = given;
      const auto copies = std::make_shared<std::vector<std::string>>(copies_inputs_ ? given.size() : 0);
      for (size_t j = 0; j < copies->size(); ++j) fed[j].data = (*copies)[j] = given[j].data;
      feed(requests_[i], fed);
      all.emplace_back([this, start, wait, given, copies, own = requests_[i].get()] {
        for (size_t j = 0; j < copies->size(); ++j)
          std::copy(given[j].data.begin(), given[j].data.end(), (*copies)[j].begin());
        if (start(own) != OK || (wait != nullptr && wait(own) != OK)) ov_.fail("refused");
      });
    }
    return all;
  }

  // The times are means over the runs so far. A node that was fused follows its kernel, and has no time.
  void add_kernels(wire::Message& reply) const {
    auto list = ov_.get<ov_profiling_info_list_t>(ASSAY_OV(ov_infer_request_get_profiling_info), requests_[0].get());
    for (size_t i = 0; i < list.size; ++i) {
      const ov_profiling_info_t& entry = list.profiling_infos[i];
      if (entry.status == ov_profiling_info_t::EXECUTED) {
        reply.add("kernel", entry.node_name)
            .add("op", entry.node_type)
            .add("form", entry.exec_type)
            .add("microseconds", std::to_string(entry.real_time));
      } else if (std::string_view(entry.exec_type) == "undef") {
        reply.add("fused", entry.node_name);
      }
    }
    ov_[ASSAY_OV(ov_profiling_info_list_free)](&list);
  }

  void run(const wire::Message& request, wire::Message& reply) override {
    // Where an input passes straight to an output, a used request writes into the input of the run before it.
    if (!request.all("afresh").empty()) requests_[0] = new_request();
    feed(requests_[0], request.tensors());
    ov_.call(ASSAY_OV(ov_infer_request_infer), requests_[0].get());
    const auto add = [&](std::string_view name, const OpenVino::Tensor& tensor) {
      reply.keep(tensor);
      reply.add_tensor(tensor ? ov_.view_of(std::string(name), tensor) : wire::TensorView{std::string(name)});
    };
    // An ONNX model's outputs keep their order, and not always their names. Another tool's file may keep either.
    const std::vector<std::string_view> wanted = request.all("output");
    const size_t own = ov_.get<size_t>(ASSAY_OV(ov_compiled_model_outputs_size), compiled_.get()) - taps_.size();
    const std::vector<size_t> places = match_outputs(ov_, compiled_, own, wanted, !sources_.all("compiled").empty());
    for (size_t i = 0; i < wanted.size(); ++i) add(wanted[i], places[i] != kNoPort ? output_at(places[i]) : nullptr);
    for (size_t i = 0; i < taps_.size(); ++i) add(taps_[i], output_at(own + i));
  }

 private:
  [[nodiscard]] OpenVino::Request new_request() const {
    return ov_.make(ASSAY_OV(ov_infer_request_free), ASSAY_OV(ov_compiled_model_create_infer_request), compiled_.get());
  }

  void feed(const OpenVino::Request& request, const std::vector<wire::TensorView>& views) {
    std::map<std::string_view, const wire::TensorView*> by_name;
    for (const wire::TensorView& view : views) by_name[view.name] = &view;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto view = by_name.find(inputs_[i]);
      if (view == by_name.end()) throw Failure("refused", "it needs a value for the input \"" + inputs_[i] + "\"");
      ov_.call(ASSAY_OV(ov_infer_request_set_input_tensor_by_index), request.get(), i,
               ov_.tensor_of(*view->second).get());
    }
  }

  [[nodiscard]] OpenVino::Tensor output_at(size_t index) const {
    return ov_.make(ASSAY_OV(ov_tensor_free), ASSAY_OV(ov_infer_request_get_output_tensor_by_index), requests_[0].get(),
                    index);
  }

  const OpenVino& ov_;
  bool copies_inputs_;
  wire::Message sources_;
  std::vector<std::string_view> taps_;
  CompiledModel compiled_;
  std::vector<std::string> inputs_;  // the ONNX model's name for each of the compiled model's
  std::vector<OpenVino::Request> requests_;
};

class OpenVinoBackend : public Backend {
 public:
  OpenVinoBackend(const wire::Message& hello, const Options& options)
      : ov_(hello.all("library")), settings_(Settings().with(options)), core_(core_with(settings_)) {
    const OpenVino::Model model = read(kSmallestModel, nullptr);
    const bool is_blob = hello.get("format") == "blob";
    const CompiledModel compiled = is_blob ? import(hello, core_) : compile(model, core_);
    try {
      precision_ = ov_.property_of(compiled, kPrecision);
    } catch (const Failure&) {
      // AUTO and HETERO pass the model on to other devices.
      throw Failure("usage", "the device " + settings_.device +
                                 " does not say what precision it takes; name one such "
                                 "as CPU or GPU");
    }
    // With this the types in the model hold.
    if (precision_ == "dynamic" || precision_ == "undefined") precision_ = "f32";
  }

  void describe(wire::Message& reply) const override {
    reply.add("title", "OpenVINO").add("version", ov_.version()).add("library", ov_.library().path());
    reply.add("device", settings_.device).add("precision", precision_).add("ability", "paths");
    reply.add("ability", "renames").add("ability", "frozen-weights");
    for (const std::string& device : ov_.devices_of(core_)) reply.add("available-device", device);
    const auto asked = settings_.properties.find(kPrecision);
    reply.add("asked-precision", asked != settings_.properties.end() ? asked->second : "");
    reply.add("full-precision", "precision=f32");
  }

  std::unique_ptr<LoadedModel> load(const wire::Message& request, wire::Message& /*reply*/) override {
    return std::make_unique<OpenVinoModel>(ov_, compiled_from(request), request, settings_.copies_inputs);
  }

  void profile(const wire::Message& request, wire::Message& reply) override {
    wire::Message counted = request;
    counted.add("option", "property.PERF_COUNT=YES");
    OpenVinoModel model(ov_, compiled_from(counted), request, false);
    const Runner run = model.runners(request, 1)[0];
    for (int i = std::stoi(request.get("runs")); i > 0; --i) run();
    model.add_kernels(reply);
  }

  void list_variants(const wire::Message& /*request*/, wire::Message& reply) override {
    if (settings_.device != "CPU") {
      reply.add("option", "mode=accuracy");
      return;
    }
    reply.add("option", "property.DYNAMIC_QUANTIZATION_GROUP_SIZE=0");
    reply.add("meaning", "lower-precision the float input of a product with compressed weights is quantised too");
    reply.add("option", "property.SNIPPETS_MODE=DISABLE").add("optimizer", "Snippets");
    reply.add("option", "property.LP_TRANSFORMS_MODE=NO").add("optimizer", "LowPrecisionTransformations");
    reply.add("option", "property.CPU_DENORMALS_OPTIMIZATION=NO").add("option", "mode=accuracy");
    if (precision_ != "f32") reply.add("option", "precision=f32");
  }

  void save(const wire::Message& request, wire::Message& reply) override {
    const Descriptor file(::memfd_create("blob", MFD_CLOEXEC));
    const std::string path = "/proc/self/fd/" + std::to_string(file.get());
    ov_.call(ASSAY_OV(ov_compiled_model_export_model), compiled_from(request).get(), path.c_str());
    auto [bytes, owner] = wire::map_file(file.get());
    reply.add_view("compiled", bytes).keep(std::move(owner));
  }

 private:
  [[nodiscard]] Core core_with(const Settings& settings) const {
    Core core = ov_.make(ASSAY_OV(ov_core_free), ASSAY_OV(ov_core_create));
    const std::vector<std::string> devices = ov_.devices_of(core);
    const std::string kind = settings.device.substr(0, settings.device.find_first_of(".:"));
    const auto is_it = [&](const std::string& device) { return starts_with(device, kind); };
    if (kind != "AUTO" && kind != "HETERO" && std::none_of(devices.begin(), devices.end(), is_it)) {
      std::string listed;
      for (const std::string& device : devices) listed += (listed.empty() ? "" : ", ") + device;
      throw Failure("missing", "OpenVINO finds no device " + settings.device + " here, only " + listed);
    }
    const auto set = ov_[ASSAY_OV(ov_core_set_property)];
    for (const auto& [key, value] : settings.properties) {
      if (set(core.get(), settings.device.c_str(), key.c_str(), value.c_str(), nullptr) != OK) ov_.fail("usage");
    }
    for (const std::string& path : settings.extensions) {
      if (ov_[kAddExtension](core.get(), path.c_str()) != OK) ov_.fail("usage");
    }
    return core;
  }

  [[nodiscard]] OpenVino::Model read(std::string_view model, const ov_tensor_t* weights) const {
    return ov_.make(ASSAY_OV(ov_model_free), ASSAY_OV(ov_core_read_model_from_memory_buffer), core_.get(), model.data(),
                    model.size(), weights);
  }

  [[nodiscard]] CompiledModel compile(const OpenVino::Model& model, const Core& core) const {
    ov_compiled_model_t* compiled = nullptr;
    if (ov_[ASSAY_OV(ov_core_compile_model)](core.get(), model.get(), settings_.device.c_str(), 0, &compiled) != OK)
      ov_.fail("refused");
    return {compiled, ov_[ASSAY_OV(ov_compiled_model_free)]};
  }

  [[nodiscard]] CompiledModel import(const wire::Message& request, const Core& core) const {
    const std::string_view blob = request.all("compiled").at(0);
    return ov_.make(ASSAY_OV(ov_compiled_model_free), ASSAY_OV(ov_core_import_model), core.get(), blob.data(),
                    blob.size(), settings_.device.c_str());
  }

  [[nodiscard]] OpenVino::Model read_ir(const wire::Message& request) const {
    const std::string_view weights = request.all("weights").at(0);
    return read(request.all("compiled").at(0),
                ov_.tensor_of({"weights", kUint8, {static_cast<int64_t>(weights.size())}, weights}).get());
  }

  CompiledModel compiled_from(const wire::Message& request) {
    const Options changes = options_in(request);
    Core& core = changes.empty() ? core_ : other_cores_[changes];
    if (!core) core = core_with(settings_.with(changes));
    if (request.get("format") == "blob") return import(request, core);
    if (request.get("format") == "ir") return compile(read_ir(request), core);
    const std::string path = request.get("path");
    if (path.empty()) return compile(read(request.all("model").at(0), nullptr), core);
    return compile(ov_.make(ASSAY_OV(ov_model_free), ASSAY_OV(ov_core_read_model), core_.get(), path.c_str(), ""),
                   core);
  }

  OpenVino ov_;
  Settings settings_;
  Core core_;
  std::map<Options, Core> other_cores_;
  std::string precision_;
};

std::unique_ptr<Backend> open_openvino(const wire::Message& hello, const Options& options) {
  return std::make_unique<OpenVinoBackend>(hello, options);
}

const Register kEngine("openvino", open_openvino);

}  // namespace
}  // namespace assay::worker
