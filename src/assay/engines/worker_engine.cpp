#include "assay/engines/worker_engine.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <ranges>
#include <set>
#include <utility>

#include "assay/base/progress.h"
#include "assay/engines/compiled.h"
#include "assay/engines/fixed_shapes.h"
#include "assay/engines/input_names.h"
#include "assay/engines/kernel_engine.h"
#include "assay/engines/wire_tensors.h"
#include "assay/engines/worker_process.h"
#include "assay/io/model_file.h"
#include "assay/tensor/elements.h"

namespace assay::engines {
namespace {

wire::Message unless_refused(wire::Message reply, std::string_view action) {
  if (reply.kind() == "ok") return reply;
  if (reply.get("cause") == "crashed") {
    throw EngineFailure(EngineFailure::Kind::kCrash,
                        text("the engine crashed while it was to {} the model: {}", action, complaint_in(reply)),
                        "no model should crash an engine; try another version, and tell its makers");
  }
  throw EngineFailure(EngineFailure::Kind::kRefusal,
                      text("the engine cannot {} the model: {}", action, complaint_in(reply)),
                      "try a newer version of the engine, or export the model for this one");
}

std::vector<std::string> strings_in(const wire::Message& message, std::string_view key) {
  return message.all(key) | std::ranges::to<std::vector<std::string>>();
}

// An optimiser names a node that it has replaced after that node's output. Nodes without names cannot be told apart, so
// one of them on the CPU stands for all.
std::set<std::string> labels_on_cpu(const wire::Message& loaded, const Model& model) {
  const std::set names(std::from_range, loaded.all("cpu-node"));
  const bool are_all = loaded.get("on-cpu") == "all";
  const auto is_named_after = [&](const Value* output) {
    if (output == nullptr) return false;
    const auto next = names.lower_bound(output->name + "_nchwc");
    return next != names.end() && next->starts_with(output->name + "_nchwc");
  };
  std::set<std::string> labels;
  if (names.empty() && !are_all) return labels;
  for (const Node* node : all_nodes(*model.graph)) {
    if (are_all || names.contains(node->name) || std::ranges::any_of(node->outputs(), is_named_after))
      labels.insert(node->label);
  }
  return labels;
}

std::vector<Finding> placement_findings(const wire::Message& loaded, const Model& model, const std::string& device) {
  const std::string share = loaded.get("on-cpu");
  std::vector<Finding> findings;
  if (const std::string second = loaded.get("second-provider"); !second.empty()) {
    findings.push_back({.rule = Rule::kProviderFallback,
                        .severity = Severity::kWarning,
                        .message = text("the provider {} left some or all nodes to {}", device, second),
                        .help = text("those were judged as {} computes them", second)});
  }
  if (share.empty() || share == "none") return findings;
  Finding finding{.rule = Rule::kProviderFallback,
                  .severity = share == "all" ? Severity::kError : Severity::kWarning,
                  .help = text("what ran on the CPU says nothing about {}, and may be slow; check that provider's "
                               "libraries, and the operators and types that it supports",
                               device)};
  if (share == "unknown") {
    finding.message = text("the engine did not say whether the provider {} took the model", device);
  } else if (share == "all") {
    finding.message = text("the provider {} took no node, and the whole model ran on the CPU", device);
  } else {
    const std::vector<std::string_view> names = loaded.all("cpu-node");
    finding.message = text("the provider {} left {} to the CPU", device, counted(std::ssize(names), "node"));
    const std::set on_cpu(std::from_range, names);
    for (const Node* node : model.graph->nodes()) {
      if (!node->name.empty() && on_cpu.contains(node->name)) finding.nodes.push_back(node->label);
    }
    if (!finding.nodes.empty()) finding.details.push_back(abridge(finding.nodes));
  }
  findings.push_back(finding);
  return findings;
}

// For a provider that leaves to the CPU whatever has a dynamic axis.
std::vector<Finding> unless_static(const Model& model, const Info& info) {
  if (std::ranges::all_of(model.graph->required_inputs(), [](const Value* v) { return v->type.dims().has_value(); }))
    return {};
  return {{.rule = Rule::kNeedsStaticShapes,
           .severity = Severity::kWarning,
           .message = text("the provider {} takes only static shapes, and this file's inputs are dynamic", info.device),
           .details = {"assay gave it the model with the sizes of each sample; the file as it is would run on the CPU"},
           .help = "deploy the file that `assay optimize --shape NAME=SIZES` writes"}};
}

class WorkerSession : public Session {
 public:
  WorkerSession(WorkerProcess& worker, const wire::Message& load, const Model& model, const Info& info,
                bool freezes_weights, bool can_carry)
      : worker_(worker), id_(load.get("session")), can_carry_(can_carry) {
    for (const Value* input : model.graph->inputs) {
      if (freezes_weights && input->is_weight()) frozen_[input->name] = input->weight.tensor;
    }
    const wire::Message reply = unless_refused(worker_.ask(load, "loading the model"), "load");
    findings_ = placement_findings(reply, model, info.device);
    for (const std::string_view words : reply.all("layout")) {
      findings_.push_back({.rule = Rule::kFileLayout,
                           .severity = Severity::kNote,
                           .message = std::string(words),
                           .help = "its shape does not show that, so check that your application agrees"});
    }
    nodes_on_cpu_ = labels_on_cpu(reply, model);
    load_seconds_ = seconds_in(reply, "span");
    for (const Value* output : model.graph->outputs) outputs_.push_back(output->name);
  }

  ~WorkerSession() override {
    // If this fails the worker is gone, which the next request reports.
    try {
      if (worker_.is_running() && !is_abandoned_) worker_.ask(wire::Message("unload").add("session", id_), "unloading");
    } catch (const std::exception&) {
      return;
    }
  }

  std::vector<Tensor> run(const TensorMap& feeds) override {
    std::vector<Tensor> outputs(std::from_range, results_of(feeds) | std::views::transform(&NamedTensor::tensor));
    outputs.resize(outputs_.size());
    return outputs;
  }

  std::vector<Tensor> run_carrying(const TensorMap& feeds, std::span<const Carry> carries) override {
    if (!can_carry_) return run(feeds);
    const Stopwatch stopwatch;
    wire::Message request = request_with("run", feeds);
    for (const Carry& carry : carries) {
      request.add_view("carry", carry.output).add_view("into", carry.input);
      if (carry.is_in_place) request.add_view("in-place", carry.output);
    }
    std::vector<Tensor> outputs(outputs_.size());
    const wire::Message reply = unless_refused(worker_.ask(request, "running the model"), "run");
    for (const auto& [name, tensor] : results_in(reply)) {
      if (const auto place = std::ranges::find(outputs_, name); place != outputs_.end())
        outputs[place - outputs_.begin()] = tensor;
    }
    if (!carries.empty()) seconds_in_transit_ += stopwatch.seconds() - seconds_in(reply, "span");
    return outputs;
  }

  [[nodiscard]] double seconds_in_transit() const override { return seconds_in_transit_; }
  void start_afresh() override { starts_afresh_ = true; }
  void abandon() override { is_abandoned_ = true; }

  TensorMap show(const TensorMap& feeds) override {
    TensorMap shown;
    for (auto& [name, tensor] : results_of(feeds)) shown.emplace(name, tensor);
    return shown;
  }

  Timing time(const TensorMap& feeds, const Pace& pace) override {
    wire::Message request = request_with("time", feeds);
    pace.add_to(request);
    Timing timing = Timing::in(unless_refused(worker_.ask(request, "running the model"), "run"));
    timing.load = load_seconds_;
    return timing;
  }

  [[nodiscard]] std::vector<Finding> findings() const override { return findings_; }
  [[nodiscard]] std::set<std::string> nodes_on_cpu() const override { return nodes_on_cpu_; }

 private:
  [[nodiscard]] wire::Message request_with(std::string kind, const TensorMap& feeds) const {
    wire::Message request(std::move(kind));
    request.add("session", id_);
    for (const auto& [name, tensor] : feeds) {
      if (const auto weight = frozen_.find(name); weight != frozen_.end() && weight->second != tensor) {
        throw EngineFailure(
            EngineFailure::Kind::kRefusal,
            text("the engine takes the input \"{}\" for a constant, since the model has a weight for it", name),
            "leave it out of the inputs, or remove that weight from the model");
      }
      add_tensor(request, name, tensor);
    }
    for (const std::string& name : outputs_) request.add_view("output", name);
    return request;
  }

  std::vector<NamedTensor> results_of(const TensorMap& feeds) {
    wire::Message request = request_with("run", feeds);
    if (std::exchange(starts_afresh_, false)) request.add("afresh", "");
    return results_in(unless_refused(worker_.ask(request, "running the model"), "run"));
  }

  WorkerProcess& worker_;
  std::string id_;
  bool can_carry_;
  bool starts_afresh_ = false;
  bool is_abandoned_ = false;
  std::vector<std::string> outputs_;
  TensorMap frozen_;  // the inputs that the engine would ignore, with the weights that it uses in their place
  std::vector<Finding> findings_;
  std::set<std::string> nodes_on_cpu_;
  double load_seconds_ = 0;
  double seconds_in_transit_ = 0;
};

class WorkerEngine : public Engine {
 public:
  WorkerEngine(std::unique_ptr<WorkerProcess> worker, wire::Message hello, const wire::Message& reply, Info info,
               std::optional<Compiled> compiled)
      : worker_(std::move(worker)),
        hello_(std::move(hello)),
        abilities_(strings_in(reply, "ability")),
        tap_option_(reply.get("tap-option")),
        compiled_(std::move(compiled)) {
    info_ = std::move(info);
    info_.shows_in_place = compiled_.has_value();
    info_.converts = can("ports");
    info_.shows_own_tensors = compiled_ && info_.converts;
    if (info_.shows_own_tensors) info_.made_with = strings_in(reply, "made-with");
    info_.rewrites = !info_.shows_in_place;
  }

  std::unique_ptr<Session> load(const Model& model) override { return load_as({}, model); }

  std::unique_ptr<Session> load_as(const Variant& variant, const Model& model) override {
    wire::Message extra;
    if (!variant.option.empty()) extra.add("option", variant.option);
    return load_on(*worker_, model, extra);
  }

  // A device may serve only one process at a time, and a board has little memory.
  [[nodiscard]] bool can_load_aside() const override {
    return (info_.device == "CPU" || info_.is_emulated) && worker_->host().remote.empty() && !can("alone");
  }

  std::unique_ptr<Session> load_aside(const Model& model) override {
    return can_load_aside() ? load_on(second_worker(), model, wire::Message()) : load(model);
  }

  std::unique_ptr<Session> load_tapped(const Model& model, bool is_aside) override {
    wire::Message extra;
    if (!tap_option_.empty()) extra.add("option", tap_option_);
    return load_on(is_aside && can_load_aside() ? second_worker() : *worker_, model, extra);
  }

  std::unique_ptr<Session> load_showing(const Model& model, const std::vector<std::string>& names) override {
    wire::Message extra;
    for (const std::string& name : names) extra.add("inner", name);
    return load_on(*worker_, model, extra);
  }

  std::unique_ptr<Session> load_to_time(const Model& model) override {
    return load_on(*worker_, model, wire::Message().add("timed", ""));
  }

  std::vector<Kernel> profile(const Model& model, const TensorMap& feeds, int runs) override {
    const auto read_profile = descriptor_of(info_.name).read_profile;
    if (read_profile == nullptr) return {};
    wire::Message request = request_on(model, "profile");
    request.add("timed", "").add("runs", std::to_string(runs));
    for (const auto& [name, tensor] : feeds) add_tensor(request, name, tensor);
    for (const Value* output : model.graph->outputs) request.add_view("output", output->name);
    return read_profile(unless_refused(worker_->ask(request, "profiling the model"), "profile"));
  }

  std::vector<std::string> read_system(const std::vector<std::string>& paths) override {
    wire::Message request("system");
    for (const std::string& path : paths) request.add_view("file", path);
    std::vector<std::string> contents = strings_in(worker_->ask(request, "idle"), "content");
    contents.resize(paths.size());
    return contents;
  }

  std::vector<Variant> variants_of(const Variant& variant, const Model& model, bool lists_all) override {
    wire::Message request = request_on(model, "variants");
    if (lists_all) request.add("all", "");
    if (!variant.option.empty()) request.add("option", variant.option);
    const wire::Message reply = worker_->ask(request, "loading the model");
    std::vector<Variant> variants;
    for (const auto& [key, value] : reply.fields()) {
      if (key == "option") variants.push_back({.option = std::string(value)});
      if (key == "optimizer" && !variants.empty()) variants.back().optimizer = value;
      if (key == "plain-kernels" && !variants.empty()) variants.back().has_plain_kernels = true;
      if (key == "meaning" && !variants.empty()) {
        variants.back().meaning = {std::string(value.substr(0, value.find(' '))),
                                   std::string(value.substr(value.find(' ') + 1))};
      }
    }
    std::erase_if(variants, [&](const Variant& each) { return each.option == variant.option; });
    return variants;
  }

  std::vector<Bytes> compile(const Model& model) override {
    const auto reply = std::make_shared<const wire::Message>(
        unless_refused(worker_->ask(request_on(model, "save"), "compiling the model"), "compile"));
    std::vector<Bytes> files;
    for (const char* key : {"compiled", "weights"}) {
      for (const std::string_view bytes : reply->all(key)) files.emplace_back(bytes, reply);
    }
    return files;
  }

 private:
  [[nodiscard]] bool can(std::string_view ability) const { return std::ranges::contains(abilities_, ability); }

  WorkerProcess& second_worker() {
    const std::scoped_lock lock(second_mutex_);
    if (second_) return *second_;
    // It loads one cut-out after another, and most of that time goes into touching fresh memory. So it takes huge
    // pages, and keeps what it frees for the next.
    Host host = worker_->host();
    host.variables.emplace_back(
        "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x40000000");
    // Its threads would spin on the cores that the first worker and the reference need.
    host.variables.append_range(std::array{"OMP_WAIT_POLICY=passive", "OPENBLAS_NUM_THREADS=1"});
    auto started = std::make_unique<WorkerProcess>(std::move(host), worker_->limits());
    started->ask(hello_, "starting");
    second_ = std::move(started);
    return *second_;
  }

  [[nodiscard]] bool has_ranges_for(const Model& model) const {
    const auto has_range = [&](const Value* input) {
      return std::ranges::contains(ranges_, input->name, &inputs::ShapeRange::name);
    };
    return can("ranges") && !ranges_.empty() && std::ranges::all_of(model.graph->required_inputs(), has_range);
  }

  [[nodiscard]] wire::Message request_on(const Model& model, std::string kind,
                                         const std::vector<std::string_view>& inner = {}) const {
    wire::Message request(std::move(kind));
    if (can("renames")) add_input_names(*model.graph, request);
    if (can("ports")) add_ports(*model.graph, request);
    if (compiled_) compiled_->add_to(request, inner);
    if (compiled_ && !can("ports")) return request;
    for (const inputs::ShapeRange& range : has_ranges_for(model) ? ranges_ : decltype(ranges_)()) {
      for (const Dims& dims : {range.min, range.opt, range.max})
        add_tensor(request, range.name, tensor_of(DType::kInt64, {std::ssize(dims)}, dims));
    }
    const bool is_here = worker_->host().remote.empty();
    if (!model.file.empty() && can("paths") && is_here) return request.add("path", model.file);
    io::PackedModel packed = io::pack_model(model, can("files") && is_here);
    request.add("model", std::move(packed.message));
    for (const Path& file : packed.files) request.add("file", file);
    return request;
  }

  std::unique_ptr<Session> load_on(WorkerProcess& worker, const Model& model, const wire::Message& extra) {
    const auto load_now = [this, &worker, extra](const Model& loaded) -> std::unique_ptr<Session> {
      wire::Message request = request_on(loaded, "load", extra.all("inner"));
      request.add("session", std::to_string(++sessions_));
      for (const auto& [key, value] : extra.fields()) request.add_view(key, value);
      return std::make_unique<WorkerSession>(worker, request, loaded, info_, can("frozen-weights"), can("carries"));
    };
    if (!can("fixed-shapes") || (compiled_ && !can("ports")) || has_ranges_for(model)) return load_now(model);
    return for_each_shape(model, load_now, can("static-files") ? unless_static(model, info_) : std::vector<Finding>());
  }

  std::unique_ptr<WorkerProcess> worker_;
  wire::Message hello_;
  std::vector<std::string> abilities_;
  std::string tap_option_;
  std::optional<Compiled> compiled_;
  std::mutex second_mutex_;
  std::unique_ptr<WorkerProcess> second_;
  std::atomic<int> sessions_ = 0;
};

wire::Message greet(WorkerProcess& worker, const wire::Message& hello, const Hosted& hosted) {
  wire::Message reply = worker.ask(hello, "starting");
  const std::string cause = reply.get("cause");
  if (cause == "usage") bad_input("{}", complaint_in(reply));
  if (cause == "provider") {
    throw EngineFailure(
        EngineFailure::Kind::kMissingProvider, complaint_in(reply),
        !hosted.provider_help.empty()
            ? hosted.provider_help
            : "a program that asks for this provider may fall back to the CPU in silence; install a build that has "
              "it, with its libraries, and name that with lib=");
  }
  if (cause == "refused") return unless_refused(reply, "load");
  if (reply.kind() != "ok")
    throw EngineFailure(EngineFailure::Kind::kMissing, complaint_in(reply), hosted.install_help);
  return reply;
}

Info info_in(const wire::Message& reply, const Hosted& hosted) {
  const std::string precision = reply.get("precision");
  Profile profile = within(reply.get("title"), [&] { return profile_named(precision.empty() ? "fp32" : precision); });
  if (reply.get("device") == "CPU" && profile.storage == Profile().storage) profile.flushes_halves = false;
  return {.name = hosted.spec.name,
          .title = reply.get("title"),
          .version = reply.get("version"),
          .device = reply.get("device"),
          .settings = reply.get("settings"),
          .host = hosted.host.remote,
          .library = reply.get("library"),
          .plugin = reply.get("plugin"),
          .plugin_version = reply.get("plugin-version"),
          .hardware = reply.get("hardware"),
          .available_devices = strings_in(reply, "available-device"),
          .profile = profile,
          .is_undeclared = precision.empty() || std::ranges::contains(reply.all("ability"), "undeclared"),
          .why_nothing_runs = reply.get("builds-only"),
          .computes_in_integers = std::ranges::contains(reply.all("ability"), "integer-units"),
          .fixes_shapes = std::ranges::contains(reply.all("ability"), "static-files"),
          .is_emulated = std::ranges::contains(reply.all("ability"), "emulated"),
          .finer_options = strings_in(reply, "finer-option"),
          .full_precision = reply.get("full-precision"),
          .asked_precision = reply.get("asked-precision"),
          .operators = strings_in(reply, "operator"),
          .python = hosted.python.empty() ? reply.get("script") : hosted.python};
}

}  // namespace

std::unique_ptr<Engine> open_in_worker(Hosted hosted, const TimeLimits& limits) {
  const Progress progress(text("starting {}", hosted.spec.name));
  std::optional<Compiled> compiled;
  if (const std::string path = hosted.spec.take("model"); !path.empty()) compiled.emplace(path, hosted.spec.name);

  wire::Message hello("hello");
  hello.add_view("protocol", wire::kProtocolVersion).add("engine", hosted.spec.name);
  for (const std::string& library : hosted.libraries) hello.add("library", library);
  for (const auto& [key, value] : hosted.spec.options) hello.add("option", text("{}={}", key, value));
  if (compiled) compiled->add_to(hello);
  if (!hosted.converts_to.empty()) hello.add("convert-to", hosted.converts_to);

  auto worker = std::make_unique<WorkerProcess>(hosted.host, limits);
  const wire::Message reply = greet(*worker, hello, hosted);
  Info info = info_in(reply, hosted);
  if (compiled) info.python.clear();  // It would run the ONNX model.
  // Neither can run the graphs that measure it, but a converter can make files like the one given.
  info.is_undeclared &=
      (!compiled || std::ranges::contains(reply.all("ability"), "ports")) && info.why_nothing_runs.empty();
  if (std::ranges::contains(reply.all("ability"), "kernels")) return open_kernels(std::move(worker), std::move(info));
  return std::make_unique<WorkerEngine>(std::move(worker), hello, reply, std::move(info), std::move(compiled));
}

}  // namespace assay::engines
