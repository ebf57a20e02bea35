#include "assay/serve/served_model.h"

#include <algorithm>
#include <unordered_set>

#include "assay/bench/bench.h"
#include "assay/bench/machine.h"
#include "assay/engines/profiles.h"
#include "assay/io/inference_protocol.h"
#include "assay/serve/batching.h"

namespace assay::serve {
namespace {

// Engines count the machine's cores, and know neither of each other nor of a container's limit.
std::string with_own_cores(std::string spec_string, uint64_t instances) {
  static const bench::Machine kMachine = bench::machine_of(bench::read_own_system);
  const engines::Spec spec = engines::Spec::parse(spec_string);
  const bool is_shared = instances > 1 || kMachine.usable_cores() < kMachine.cores;
  // Such an engine would pin the threads of every process to the same first cores.
  const bool pins = engines::descriptor_of(spec.name).threading.pinning == engines::Threading::Pinning::kUnasked;
  if (is_shared && pins && !spec.options.contains("pin")) spec_string = spec.with_option("pin=off");
  if (!is_shared || spec.options.contains("threads") || spec.options.contains("host")) return spec_string;
  return bench::with_threads(spec_string,
                             std::max<int64_t>(1, kMachine.usable_cores() / static_cast<int64_t>(instances)));
}

// The outputs that a request asks for.
struct RequestedOutputs {
  std::string members;
  std::vector<const Port*> ports;
  std::vector<bool> are_binary;

  [[nodiscard]] net::Response response_with(std::span<const Tensor> outputs) const {
    io::TensorSet tensors;
    for (const Port* port : ports) {
      if (port->index >= outputs.size() || !outputs[port->index].is_array())
        return {.status = 500, .body = text("the engine gave no tensor for \"{}\"", port->name)};
      tensors.emplace_back(port->name, outputs[port->index]);
    }
    io::Packet packet = io::write_inference(members, "outputs", tensors, are_binary);
    net::Response response{.type = packet.json_size ? "application/octet-stream" : "application/json",
                           .body = std::move(packet.body)};
    if (packet.json_size) response.headers["Inference-Header-Content-Length"] = std::to_string(*packet.json_size);
    return response;
  }
};

RequestedOutputs requested_outputs_of(const io::Inference& inference, const Signature& signature,
                                      const std::string& name) {
  RequestedOutputs requested{text(R"("model_name":{},"model_version":"1",)", io::json_string(name))};
  if (!inference.id.empty()) requested.members += text(R"("id":{},)", io::json_string(inference.id));
  std::unordered_set<const Port*> asked;
  for (const auto& [wanted, is_binary] : inference.wanted) {
    const Port* port = &signature.output_named(wanted);
    if (!asked.insert(port).second) bad_input("the output \"{}\" is asked for twice", wanted);
    requested.ports.push_back(port);
    requested.are_binary.push_back(is_binary.value_or(inference.wants_binary));
  }
  if (!requested.ports.empty()) return requested;
  for (const Port& port : signature.outputs) requested.ports.push_back(&port);
  requested.are_binary.assign(requested.ports.size(), inference.wants_binary);
  return requested;
}

}  // namespace

ServedModel::ServedModel(const std::string& name, const Path& path, const Options& options, const Log& log)
    : shared_{.name = name,
              .files = {path, options.engine},
              .setup = {trial_workload(path, options.inputs), with_own_cores(options.engine, options.instances)},
              .plan = {.limits = options.limits, .may_use_caches = true},
              .log = log,
              .queue = Queue({options.queue, net::request_memory_limit(options.request_mebibytes << 20),
                              options.queue_seconds, options.batch_delay_ms.value_or(0) / 1e3})},
      signature_(within(path.string(), [&] { return Signature(shared_.setup.work->model); })),
      summary_{name, path, shared_.setup.spec} {
  const engines::Spec spec = engines::Spec::parse(options.engine);
  summary_.max_batch = most_rows_for(options.max_batch, prefers_one_size(spec));
  instances_.emplace_back(shared_, [&](const bench::StartedEngine& started, engines::Session& session) {
    summary_.engine = started.engine->info();
    summary_.findings = summary_.engine.findings;
    summary_.findings.append_range(session.findings());
    if (summary_.max_batch > 1) proof_ = decide_batching(*shared_.setup.work, started, session, true);
  });
  summary_.why_unbatched = proof_.why_not;
  if (!summary_.why_unbatched.empty()) summary_.max_batch = 1;
  shared_.most_rows = summary_.max_batch;
  while (instances_.size() < options.instances) instances_.emplace_back(shared_, [](const auto&, const auto&) {});
  summary_.instances = std::ssize(instances_);
  precision_ = engines::precision_options(spec, summary_.engine);
  for (const std::string& output : signature_.left_out) {
    summary_.findings.push_back({.rule = Rule::kOutputNotServed,
                                 .severity = Severity::kWarning,
                                 .tensor = output,
                                 .message = text("the protocol cannot carry the output \"{}\"", output),
                                 .help = "export it as a plain tensor; for scikit-learn, turn zipmap off"});
  }
}

void ServedModel::infer(net::Request request, const net::Respond& respond, Shadow& shadow) {
  const auto answer = [this, respond, age = Stopwatch()](net::Response response) {
    response.before_sending = [&](unsigned status) {
      shared_.metrics.change([&](Counts& counts) { counts.add_response(status, age.seconds()); });
    };
    respond(std::move(response));
  };
  Job job;
  RequestedOutputs requested;
  try {
    const io::Inference inference =
        io::read_inference(Bytes(std::move(request.body)), net::field(request.headers, io::kJsonSizeHeader), "inputs");
    job.feeds = signature_.feeds_of(inference.tensors);
    job.may_join = is_covered(job.feeds, proof_);
    requested = requested_outputs_of(inference, signature_, summary_.name);
  } catch (const std::exception&) {
    return answer(net::response_to_exception());
  }
  job.finish = [this, answer, requested = std::move(requested), &shadow](const TensorMap& feeds, Outcome outcome) {
    if (!outcome) return answer(std::move(outcome.error()));
    net::Response response;
    try {
      response = requested.response_with(*outcome);
      shadow.offer(shared_, precision_, feeds, *outcome);
    } catch (const std::exception&) {
      response = net::response_to_exception();
    }
    answer(std::move(response));
  };
  shared_.queue.push(std::move(job));
}

}  // namespace assay::serve
