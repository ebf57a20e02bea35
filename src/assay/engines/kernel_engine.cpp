#include "assay/engines/kernel_engine.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "assay/engines/wire_tensors.h"
#include "assay/interp/evaluate.h"
#include "assay/ir/functions.h"
#include "assay/ir/labels.h"
#include "assay/tensor/elements.h"

namespace assay::engines {
namespace {

// Empty for a graph.
Tensor as_tensor(const Attribute& attribute) {
  return std::visit(
      []<class T>(const T& x) -> Tensor {
        if constexpr (std::is_same_v<T, float>) {
          return scalar_of(DType::kFloat32, x);
        } else if constexpr (std::is_same_v<T, int64_t>) {
          return tensor_of(DType::kInt64, {}, std::array{x});
        } else if constexpr (std::is_same_v<T, std::string>) {
          return Tensor::of_strings({}, std::array{std::string_view(x)});
        } else if constexpr (std::is_same_v<T, StoredTensor>) {
          return x.tensor;
        } else if constexpr (std::is_same_v<T, std::vector<float>>) {
          return tensor_of(DType::kFloat32, {std::ssize(x)}, std::vector<double>(std::from_range, x));
        } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
          return tensor_of(DType::kInt64, {std::ssize(x)}, x);
        } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
          return Tensor::of_strings({std::ssize(x)}, std::vector<std::string_view>(std::from_range, x));
        } else {
          return {};
        }
      },
      attribute.content);
}

class KernelEngine : public Engine {
 public:
  KernelEngine(std::unique_ptr<WorkerProcess> worker, Info info) : worker_(std::move(worker)) {
    info_ = std::move(info);
  }

  std::unique_ptr<Session> load(const Model& model) override {
    struct Loaded : Session {
      Loaded(KernelEngine& owner, Model loaded) : engine(owner), model(std::move(loaded)) {}
      std::vector<Tensor> run(const TensorMap& feeds) override { return engine.run(model, feeds); }

      KernelEngine& engine;
      Model model;
    };
    return std::make_unique<Loaded>(*this, inline_functions(model));
  }

  [[nodiscard]] std::string why_left_to_reference(const Node& node) const override {
    if (!std::ranges::contains(info_.operators, node.op_name())) return "it has no kernel for the operator";
    const std::scoped_lock lock(mutex_);
    const auto found = declined_.find(node.label);
    return found != declined_.end() ? found->second : "";
  }

 private:
  std::vector<Tensor> run(const Model& model, const TensorMap& feeds) {
    interp::Frame frame(*model.graph, feeds);
    for (const Node* node : model.graph->nodes()) frame.finish(*node, step(*node, frame, model));
    std::vector<Tensor> outputs;
    for (const Value* output : model.graph->outputs) outputs.push_back(frame.get(*output).rounded());
    return outputs;
  }

  std::vector<Estimate> step(const Node& node, const interp::Frame& frame, const Model& model) {
    const bool has_kernel = std::ranges::contains(info_.operators, node.op_name());
    std::vector<Estimate> own(node.outputs().size());
    std::string problem;
    try {
      using Mode = ops::RoundingMode::Kind;
      own = interp::evaluate(node, frame, {model, {Mode::kImitate, &info_.profile}});
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      problem = error.what();
    }
    if (has_kernel) {
      std::string reason;
      std::vector<Estimate> results = compute(node, frame, model, own, reason);
      const std::scoped_lock lock(mutex_);
      declined_[node.label] = reason;
      if (reason.empty()) return results;
    }
    if (problem.empty()) return own;
    throw EngineFailure(EngineFailure::Kind::kRefusal,
                        text("neither a kernel nor the reference computes {}: {}", describe(node), problem),
                        "a kernel for a custom operator needs the shapes of its outputs in the model");
  }

  // `own` has the reference's results, if there are any. If the kernel declines, `reason` says why.
  std::vector<Estimate> compute(const Node& node, const interp::Frame& frame, const Model& model,
                                const std::vector<Estimate>& own, std::string& reason) {
    wire::Message request("compute");
    request.add("node", node.label).add("operator", node.op_name());
    request.add("opset", std::to_string(opset_version(model.opsets, node.domain)));
    request.add("attributes", std::to_string(node.attributes.size()))
        .add("inputs", std::to_string(node.inputs().size()));
    const auto add = [&](const std::string& name, const Tensor& tensor) {
      if (!tensor || tensor.is_sequence()) reason = "a kernel takes only tensors of known shapes";
      add_tensor(request, name, tensor);
    };
    for (const Attribute& attribute : node.attributes) add(attribute.name, as_tensor(attribute));
    for (const Value* input : node.inputs())
      input != nullptr ? add(input->name, frame.get(*input).rounded()) : add("", Tensor::none());
    for (const auto& [output, known] : std::views::zip(node.outputs(), own)) {
      if (output == nullptr) {
        add("", Tensor::none());
        continue;
      }
      const Type type = known ? Type::of(known.rounded()) : output->type;
      const std::optional<Dims> dims = type.dims();
      add(output->name, dims ? unwritten(type.dtype, *dims) : Tensor());
    }
    if (!reason.empty()) return {};

    const wire::Message reply = worker_->ask(request, text("running {}", describe(node)));
    if (reply.get("cause") == "failed") {
      throw EngineFailure(EngineFailure::Kind::kRefusal,
                          text("the kernel of {} failed: {}", describe(node), complaint_in(reply)),
                          "to leave a node to the reference, return None");
    }
    if (reply.kind() != "ok") reason = "its kernel declines: " + complaint_in(reply);
    std::vector<Estimate> results;
    for (const NamedTensor& result : results_in(reply)) results.emplace_back(result.tensor);
    results.resize(own.size());
    return results;
  }

  std::unique_ptr<WorkerProcess> worker_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> declined_;  // by label, when it last ran
};

}  // namespace

std::unique_ptr<Engine> open_kernels(std::unique_ptr<WorkerProcess> worker, Info info) {
  return std::make_unique<KernelEngine>(std::move(worker), std::move(info));
}

std::optional<Finding> left_to_reference(const Engine& engine, const Model& model) {
  Finding note{
      .rule = Rule::kLeftToReference, .severity = Severity::kNote, .help = "these nodes say nothing about the engine"};
  std::map<std::string, std::set<std::string>> operators;  // by reason
  for (const Node* node : all_nodes(*model.graph)) {
    const std::string reason = engine.why_left_to_reference(*node);
    if (reason.empty()) continue;
    note.nodes.push_back(node->label);
    operators[reason].insert(node->op_name());
  }
  note.message = text("the reference computed {} in the engine's place", counted(std::ssize(note.nodes), "node"));
  for (const auto& [reason, names] : operators)
    note.details.push_back(text("{}: {}", abridge(std::vector<std::string>(std::from_range, names), 12), reason));
  return note.nodes.empty() ? std::nullopt : std::optional(note);
}

}  // namespace assay::engines
