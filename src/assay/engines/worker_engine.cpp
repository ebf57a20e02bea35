#include "assay/engines/worker_engine.h"

#include <algorithm>
#include <atomic>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/engines/worker_process.h"
#include "assay/io/model_file.h"

namespace assay::engines {
namespace {

constexpr size_t kLongestComplaint = 600;

WorkerProcess::Activity loading(std::string_view doing, const TimeLimits& limits) {
  return {.doing = doing, .seconds = limits.load, .flag = "--load-timeout"};
}

// An engine's message, on one line.
std::string complaint_in(const wire::Message& reply) {
  std::string message(trim(reply.get("message")));
  std::ranges::replace(message, '\n', ' ');
  return message.size() > kLongestComplaint ? message.substr(0, kLongestComplaint) + "..." : message;
}

wire::Message unless_refused(wire::Message reply, std::string_view action) {
  if (reply.kind() == "ok") return reply;
  throw Fault(Fault::Kind::kRefusal, text("the engine cannot {} the model: {}", action, complaint_in(reply)),
              "try a newer version of the engine, or export the model for this one");
}

void add_tensor(wire::Message& message, const std::string& name, const Tensor& tensor) {
  wire::TensorView view{name, std::to_underlying(tensor.dtype()), tensor.dims(), tensor.bytes().view()};
  if (tensor.dtype() == DType::kNone) view.dtype = wire::TensorView::kNothing;
  if (tensor.is_sequence()) {
    view.dtype = wire::TensorView::kSequence;
    view.dims.push_back(std::to_underlying(tensor.item_dtype()));
  }
  if (tensor.dtype() == DType::kString) {
    std::vector<std::string_view> strings;
    for (int64_t i = 0; i < tensor.size(); ++i) strings.emplace_back(tensor.string_at(i));
    view.data = message.keep(wire::pack_strings(strings));
  }
  message.add_tensor(view);
  for (const Tensor& item : tensor.items()) add_tensor(message, name, item);
}

// Takes one value from the front of `views`.
Tensor take_value(std::span<const wire::TensorView>& views, const std::shared_ptr<const wire::Message>& owner) {
  if (views.empty()) return {};
  const wire::TensorView& view = views[0];
  views = views.subspan(1);
  if (view.dtype == wire::TensorView::kNothing) return Tensor::none();
  if (view.dtype == wire::TensorView::kSequence) {
    std::vector<Tensor> items;
    while (std::ssize(items) < view.dims.at(0) && !views.empty()) items.push_back(take_value(views, owner));
    return Tensor::sequence_of(dtype_from_onnx(view.dims.at(1)), std::move(items));
  }
  if (view.dtype == wire::TensorView::kNotATensor) return {};
  if (view.dtype == wire::TensorView::kString) return Tensor::of_strings(view.dims, wire::unpack_strings(view.data));
  return {dtype_from_onnx(view.dtype), view.dims, Bytes(view.data, owner)};
}

std::vector<Finding> placement_findings(const wire::Message& loaded, const Model& model, const std::string& device) {
  const std::string share = loaded.get("on-cpu");
  if (device == "CPU" || share == "none") return {};
  Finding finding{.rule = "provider-fallback",
                  .severity = share == "all" ? Severity::kError : Severity::kWarning,
                  .help = text("what ran on the CPU says nothing about {}, and may be slow; check that provider's "
                               "libraries, and the operators and types that it supports",
                               device)};
  if (share.empty()) {
    finding.message = text("the engine did not say whether the provider {} took the model", device);
  } else if (share == "all") {
    finding.message = text("the provider {} took no node, and the whole model ran on the CPU", device);
  } else {
    const std::vector<std::string_view> names = loaded.all("cpu-node");
    finding.message = text("the provider {} left {} to the CPU", device, counted(std::ssize(names), "node"));
    for (const Node* node : model.graph->nodes()) {
      if (!node->name.empty() && std::ranges::contains(names, node->name)) finding.nodes.push_back(node->label);
    }
    if (!finding.nodes.empty()) finding.details.push_back(abridge(finding.nodes));
  }
  return {finding};
}

wire::Message request_on(const Model& model, const Variant& variant, std::string kind) {
  wire::Message request(std::move(kind));
  if (!variant.option.empty()) request.add("option", variant.option);
  if (!model.file.empty()) return request.add("path", model.file);
  io::PackedModel packed = io::pack_model(model);
  request.add("model", std::move(packed.message));
  for (const Path& file : packed.files) request.add("file", file);
  return request;
}

class WorkerSession : public Session {
 public:
  WorkerSession(WorkerProcess& worker, const TimeLimits& limits, std::string id, const Model& model, const Info& info,
                const Variant& variant)
      : worker_(worker), limits_(limits), id_(std::move(id)) {
    wire::Message request = request_on(model, variant, "load");
    request.add("session", id_);
    const auto reply = unless_refused(worker_.ask(request, loading("loading the model", limits_)), "load");
    findings_ = placement_findings(reply, model, info.device);
    for (const Value* output : model.graph->outputs) outputs_.push_back(output->name);
  }

  ~WorkerSession() override {
    // If this fails the worker is gone, which the next request reports.
    try {
      if (worker_.is_running()) worker_.ask(wire::Message("unload").add("session", id_), loading("unloading", limits_));
    } catch (const std::exception&) {
      return;
    }
  }

  std::vector<Tensor> run(const TensorMap& feeds) override {
    wire::Message request("run");
    request.add("session", id_);
    for (const auto& [name, tensor] : feeds) add_tensor(request, name, tensor);
    for (const std::string& name : outputs_) request.add_view("output", name);
    const WorkerProcess::Activity running{
        .doing = "running the model", .seconds = limits_.run, .flag = "--run-timeout"};
    const auto reply = std::make_shared<const wire::Message>(unless_refused(worker_.ask(request, running), "run"));

    const std::vector<wire::TensorView> views = reply->tensors();
    std::span rest(views);
    std::vector<Tensor> outputs(outputs_.size());
    for (Tensor& output : outputs) output = take_value(rest, reply);
    return outputs;
  }

  [[nodiscard]] std::vector<Finding> findings() const override { return findings_; }

 private:
  WorkerProcess& worker_;
  TimeLimits limits_;
  std::string id_;
  std::vector<std::string> outputs_;
  std::vector<Finding> findings_;
};

class WorkerEngine : public Engine {
 public:
  WorkerEngine(const Spec& spec, const std::vector<std::string>& libraries, const TimeLimits& limits,
               const std::string& install_help, const std::string& python)
      : limits_(limits) {
    hello_.add_view("protocol", wire::kProtocolVersion).add("engine", spec.name);
    for (const std::string& library : libraries) hello_.add("library", library);
    for (const auto& [key, value] : spec.options) hello_.add("option", text("{}={}", key, value));

    const wire::Message reply = worker_.ask(hello_, loading("starting", limits_));
    const std::string cause = reply.get("cause");
    if (cause == "usage") bad_input("{}", complaint_in(reply));
    if (cause == "provider") {
      throw Fault(Fault::Kind::kMissingProvider, complaint_in(reply),
                  "a program that asks for this provider may fall back to the CPU in silence; install a build that has "
                  "it, with its libraries, and name that with lib=");
    }
    if (reply.kind() != "ok") throw Fault(Fault::Kind::kMissing, complaint_in(reply), install_help);
    info_ = {.name = spec.name,
             .title = reply.get("title"),
             .version = reply.get("version"),
             .device = reply.get("device"),
             .library = reply.get("library"),
             .available_devices = reply.all("available-device") | std::ranges::to<std::vector<std::string>>(),
             .profile = profile_named(reply.get("precision")),
             .rewrites = true,
             .python = python};
  }

  std::unique_ptr<Session> load(const Model& model) override { return load_as({}, model); }

  std::unique_ptr<Session> load_as(const Variant& variant, const Model& model) override {
    return std::make_unique<WorkerSession>(worker_, limits_, std::to_string(++sessions_), model, info_, variant);
  }

  // A device may serve only one process at a time.
  std::unique_ptr<Session> load_aside(const Model& model) override {
    if (info_.device != "CPU") return load(model);
    std::call_once(has_second_, [&] { second_.emplace().ask(hello_, loading("starting", limits_)); });
    return std::make_unique<WorkerSession>(second_ ? *second_ : worker_, limits_, std::to_string(++sessions_), model,
                                           info_, Variant());
  }

  std::vector<Variant> variants_of(const Variant& variant, const Model& model) override {
    const wire::Message reply =
        worker_.ask(request_on(model, variant, "variants"), loading("loading the model", limits_));
    std::vector<Variant> variants;
    for (const auto& [key, value] : reply.fields()) {
      if (key == "option") variants.push_back({.option = std::string(value)});
      if (key == "optimizer" && !variants.empty()) variants.back().optimizer = value;
      if (key == "meaning" && !variants.empty()) {
        variants.back().meaning = {std::string(value.substr(0, value.find(' '))),
                                   std::string(value.substr(value.find(' ') + 1))};
      }
    }
    return variants;
  }

 private:
  WorkerProcess worker_;
  wire::Message hello_{"hello"};
  std::once_flag has_second_;
  std::optional<WorkerProcess> second_;
  TimeLimits limits_;
  std::atomic<int> sessions_ = 0;
};

}  // namespace

std::unique_ptr<Engine> open_in_worker(const Spec& spec, const std::vector<std::string>& libraries,
                                       const TimeLimits& limits, const std::string& install_help,
                                       const std::string& python) {
  const Progress progress(text("starting {}", spec.name));
  return std::make_unique<WorkerEngine>(spec, libraries, limits, install_help, python);
}

}  // namespace assay::engines
