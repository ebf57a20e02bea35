#include "assay/engines/cut_out_taps.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <future>
#include <ranges>

#include "assay/engines/descriptor.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/folded.h"

namespace assay::engines {
namespace {

// Each cut-out that waits for its turn has a thread.
constexpr size_t kMostAhead = 8;

// The second worker reuses its memory from one cut-out to the next, and touching fresh memory costs more than a load.
constexpr size_t kLargestCutOutAside = 16 << 20;

// Each node that the engine fails on costs several loads to find.
constexpr int kMostFailedNodes = 16;

// An engine takes more than linear time to load a graph, so very many small nodes are cut up too.
constexpr size_t kLeastBytesPerNode = 32 << 10;

size_t bytes_of(const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return dims ? byte_size(type.dtype, count_of(*dims)) : 0;
}

// Where the type is not known, it follows from the operator: few give anything else.
bool is_plain_tensor(const Type& type, const Node& producer) {
  if (type.kind != Type::Kind::kUnknown) return type.is_tensor() && !type.is_optional;
  const std::string& name = producer.op_type;
  return producer.subgraphs().empty() && canonical_domain(producer.domain).empty() && name != "Identity" &&
         !name.contains("Sequence") && !name.contains("Optional");
}

class CutOutTaps : public TapSource {
 public:
  CutOutTaps(Runner& runner, const Model& model, TensorMap feeds, const std::unordered_set<std::string>& wanted,
             TapOptions options)
      : runner_(runner),
        model_(model),
        options_(std::move(options)),
        folded_(runner.info().converts ? FoldedNodes(*model.graph) : FoldedNodes()),
        carried_(std::move(feeds)) {
    const std::vector<Node*>& nodes = model.graph->nodes();
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const Node* reader : with_operands({nodes[i]})) {
        for (const Value* value : reader->dependencies()) last_read_[value] = i;
      }
      for (const Value* output : nodes[i]->outputs()) {
        if (output == nullptr) continue;
        if (is_tapped(*output) && wanted.contains(output->name)) made_at_[output->name] = i;
        draws_.insert(carried_.extract(output->name));
      }
    }
    const auto is_dynamic = [](const Value* input) { return !input->type.dims(); };
    if (std::ranges::any_of(nodes, has_subgraphs) || std::ranges::any_of(model.graph->inputs, is_dynamic))
      declared_.emplace(model, interp::Types());
    // Other engines work the types out by themselves, and would refuse a model where they disagree.
    if (const EngineDescriptor* engine = find_descriptor(runner.info().name);
        engine != nullptr && engine->packaging.runs_users_code)
      typed_.emplace(model, interp::types_of(carried_));
    plan();
    start_more();
  }

  ~CutOutTaps() override {
    is_cancelled_ = true;
    for (const std::shared_future<Fetched>& each : started_) each.wait();
  }

  Recorded take(const Value& value, const Estimate& expected) override {
    const auto made = made_at_.find(value.name);
    if (made == made_at_.end()) return {};
    while (!failure_ && (received_ == 0 || spans_[received_ - 1].end <= made->second)) receive();
    auto entry = ready_.extract(value.name);
    if (!entry) return {};
    Tensor& tap = entry.mapped();
    // An engine may not know what an empty sequence was to hold.
    if (tap.is_sequence() && tap.size() == 0 && expected.values.is_sequence())
      tap = Tensor::sequence_of(expected.values.item_dtype(), {});
    if (options_.keeps) runner_.keep_tap(value.name, tap);
    return {tap};
  }

  [[nodiscard]] const FailedRun* failure() const override { return failure_ ? &*failure_ : nullptr; }
  [[nodiscard]] bool ran_on_cpu(const Node& node) const override { return on_cpu_.contains(node.label); }

  [[nodiscard]] std::optional<std::string> failure_at(const Node& node) const override {
    const auto found = failed_nodes_.find(node.label);
    return found != failed_nodes_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  // The nodes of one cut-out, by their positions.
  struct Span {
    size_t begin = 0, end = 0;
    size_t tap_bytes = 0;
  };

  struct Fetched {
    TensorMap taps;
    std::set<std::string> nodes_on_cpu;
    std::map<std::string, std::string> failed_nodes;
    std::optional<FailedRun> failure;
  };

  [[nodiscard]] bool is_hidden(const Value& value) const {
    return runner_.info().computes_in_integers && is_within_integer_kernel(value);
  }

  // A converter picks another layer, or has none, for a node whose further results are wanted, such as an LSTM's
  // states.
  [[nodiscard]] bool is_tapped(const Value& value) const {
    const auto is_used = [&](const Value* each) {
      return each != nullptr && (!each->uses().empty() || std::ranges::contains(model_.graph->outputs, each));
    };
    const bool is_spare =
        runner_.info().converts && !is_used(&value) && std::ranges::any_of(value.producer()->outputs(), is_used);
    return !is_constant(value) && !folded_.contains(value.producer()) && !is_spare;
  }

  // An integer kernel takes in the DequantizeLinear nodes before it, so each cut-out has those that it reads. The same
  // goes for the Transpose of a weight: an NPU has another kernel, and a far slower one, for a weight that is an input.
  [[nodiscard]] Group with_operands(const Group& span) const {
    if (!runner_.info().computes_in_integers) return folded_.with_sources(span);
    const auto is_taken_in = [&](const Value* v) {
      return v != nullptr && is_hidden(*v) && is_dequantize(*v->producer());
    };
    const auto is_transposed_weight = [](const Node* node) {
      return node != nullptr && node->is("Transpose") && node->inputs()[0]->constant() != nullptr;
    };
    Group nodes;
    for (const Node* node : span) {
      for (const Value* value : node->dependencies()) {
        const Node* before = value->producer();
        if ((is_taken_in(value) || is_transposed_weight(before)) && !std::ranges::contains(nodes, before))
          nodes.push_back(before);
      }
      if (std::ranges::none_of(node->outputs(), is_taken_in)) nodes.push_back(node);
    }
    return nodes;
  }

  void plan() {
    const interp::Inference inference(model_, interp::types_of(carried_));
    const std::vector<Node*>& nodes = model_.graph->nodes();
    const bool reuses_memory = options_.is_aside && !runner_.info().converts;
    const size_t most_bytes = std::min(runner_.budgets().cut_out, reuses_memory ? kLargestCutOutAside : SIZE_MAX);
    // A cut-out that is to serve the next sample must end at the same node whatever the sizes. So weights alone decide
    // on those cuts, and a sample with large tensors only adds further ones.
    const bool serves_other_sizes = declared_ && runner_.budgets().sessions > 0 && !runner_.info().fixes_shapes;
    const size_t most_with_taps = serves_other_sizes ? runner_.budgets().cut_out : most_bytes;
    spans_.emplace_back();
    size_t bytes = 0;
    size_t weights = 0;       // since the last cut that they decided on
    size_t joined_until = 0;  // Only tensors can cross a cut.
    bool follows_draw = false;
    for (size_t i = 0; i < nodes.size(); ++i) {
      size_t tap_bytes = 0;
      for (const Value* output : nodes[i]->outputs()) {
        if (output != nullptr) tap_bytes += bytes_of(inference.type_of(*output));
      }
      size_t own_weights = 0;
      for (const Value* value : nodes[i]->dependencies()) own_weights += value->weight.tensor.bytes().size();
      const size_t own = std::max(tap_bytes + own_weights, kLeastBytesPerNode);
      own_weights = std::max(own_weights, kLeastBytesPerNode);
      const bool is_heavy = serves_other_sizes && weights + own_weights > std::min(most_bytes, most_with_taps / 2);
      if (bytes > 0 && (is_heavy || bytes + own > most_with_taps || follows_draw) && joined_until < i) {
        spans_.push_back({.begin = i});
        bytes = 0;
        if (is_heavy) weights = 0;
      }
      can_cut_before_.push_back(joined_until < i);
      bytes += own;
      weights += own_weights;
      spans_.back().end = i + 1;
      spans_.back().tap_bytes += tap_bytes;
      follows_draw = false;
      for (const Value* output : nodes[i]->outputs()) {
        if (output == nullptr || !last_read_.contains(output)) continue;
        follows_draw |= draws_.contains(output->name);
        if (!is_plain_tensor(inference.type_of(*output), *nodes[i]) ||
            (is_hidden(*output) && !is_dequantize(*nodes[i])))
          joined_until = std::max(joined_until, last_read_.at(output));
      }
    }
  }

  // One cut-out is always under way, and more while their taps fit the budget.
  void start_more() {
    for (size_t next = received_ + started_.size(); next < spans_.size(); ++next) {
      const Span span = spans_[next];
      const bool is_full = started_.size() == kMostAhead || bytes_ahead_ + span.tap_bytes > runner_.budgets().taps;
      if (!started_.empty() && is_full) return;
      bytes_ahead_ += span.tap_bytes;
      auto in_turn = [this, span, before = started_.empty() ? std::shared_future<Fetched>() : started_.back()] mutable {
        if (const auto own = std::move(before); own.valid()) own.wait();
        Fetched fetched;
        fetch(span.begin, span.end, fetched);
        return fetched;
      };
      started_.emplace_back(std::async(std::launch::async, std::move(in_turn)));
    }
  }

  void receive() {
    const Fetched fetched = started_.front().get();
    started_.pop_front();
    bytes_ahead_ -= spans_[received_++].tap_bytes;
    ready_.insert_range(fetched.taps);
    on_cpu_.insert_range(fetched.nodes_on_cpu);
    failed_nodes_.insert_range(fetched.failed_nodes);
    failure_ = fetched.failure;
    if (!failure_) start_more();
  }

  [[nodiscard]] Type type_for_user(const Value& value) const {
    const Type type = typed_ ? typed_->type_of(value) : Type();
    return declared_ && type.dims() ? with_dynamic_axes(type, declared_->type_of(value)) : type;
  }

  // The place nearest to the middle at which the nodes can be cut in two, if there is one.
  [[nodiscard]] std::optional<size_t> middle_of(size_t begin, size_t end) const {
    auto places = std::views::iota(begin + 1, end) | std::views::filter([&](size_t i) { return can_cut_before_[i]; });
    if (places.empty()) return std::nullopt;
    return std::ranges::min(places, {}, [&](size_t i) { return std::max(i - begin, end - i); });
  }

  // Empty if the reference cannot compute the cut-out either.
  static std::vector<Tensor> by_reference(const Model& part, const TensorMap& feeds) {
    try {
      return {std::from_range, interp::run_reference(part, feeds) | std::views::transform(&Estimate::rounded)};
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return {};
    }
  }

  // A cut-out that the engine fails on is halved, so that the failure costs only its own nodes.
  void fetch(size_t begin, size_t end, Fetched& fetched) {
    if (is_cancelled_) return;
    const Group nodes = with_operands({std::from_range, std::span(model_.graph->nodes()).subspan(begin, end - begin)});
    const auto is_read_later = [&](const Value* value) {
      const auto last = last_read_.find(value);
      return last != last_read_.end() && last->second >= end;
    };
    std::vector<const Value*> outputs;
    for (const Node* node : nodes) {
      for (const Value* output : node->outputs()) {
        if (output == nullptr || is_constant(*output) || is_hidden(*output) || folded_.contains(node)) continue;
        const auto made = made_at_.find(output->name);
        if (made != made_at_.end() ? made->second >= begin : is_read_later(output)) outputs.push_back(output);
      }
    }
    if (outputs.empty()) return;

    TensorMap feeds;
    const auto type_of = [&](const Value& value) {
      const auto carried = carried_.find(value.name);
      if (carried == carried_.end()) return type_for_user(value);
      const Type type = type_holding(value, feeds[value.name] = carried->second);
      return declared_ ? with_dynamic_axes(type, declared_->type_of(value)) : type;
    };
    const auto is_fed = [&](const Value& value) { return carried_.contains(value.name); };
    const Model part =
        cut_out(model_, {.nodes = nodes, .outputs = outputs, .type_of = type_of, .is_overridden = is_fed});
    const auto known =
        std::ranges::find_if(nodes, [&](const Node* node) { return options_.failing.contains(node->label); });
    RunResult result =
        known == nodes.end()
            ? runner_.run(part, feeds, {.is_aside = options_.is_aside, .is_tapped = true})
            : std::unexpected(FailedRun{{EngineFailure::Kind::kRefusal, options_.failing.at((*known)->label), ""}});
    // An optimiser may fuse a node away although its result is asked for, as ONNX Runtime does with a Range before a
    // Gather. That is a fault of the taps alone.
    const auto is_lost = [](const auto& entry) {
      const auto& [output, tensor] = entry;
      return tensor.dtype() == DType::kNone && is_plain_tensor(output->type, *output->producer());
    };
    if (const std::optional<size_t> middle = middle_of(begin, end);
        middle && result && std::ranges::any_of(std::views::zip(outputs, result->tensors), is_lost)) {
      fetch(begin, *middle, fetched);
      return fetch(*middle, end, fetched);
    }
    if (!result) {
      const bool goes_on = options_.goes_on && !runner_.final_failure() && failures_left_ > 0 &&
                           result.error().failure.kind() != EngineFailure::Kind::kHang;
      if (const std::optional<size_t> middle = middle_of(begin, end); middle && goes_on) {
        fetch(begin, *middle, fetched);
        return fetch(*middle, end, fetched);
      }
      std::vector<Tensor> stand_ins = goes_on ? by_reference(part, feeds) : std::vector<Tensor>();
      if (stand_ins.empty()) {
        is_cancelled_ = true;
        fetched.failure = std::move(result.error());
        return;
      }
      if (known == nodes.end()) --failures_left_;
      for (const Node* node : nodes) fetched.failed_nodes[node->label] = result.error().failure.what();
      result = RunOutputs{.tensors = std::move(stand_ins)};
    }

    for (const Node* node : nodes) {
      for (const Value* value : node->dependencies()) {
        if (!is_read_later(value)) carried_.erase(value->name);
      }
    }
    fetched.nodes_on_cpu.insert_range(result->nodes_on_cpu);
    for (auto [output, tensor] : std::views::zip(outputs, result->tensors)) {
      if (!tensor) continue;
      const auto draw = draws_.find(output->name);
      const auto is_unread_here = [&](const Use& use) { return !std::ranges::contains(nodes, use.node); };
      if (draw != draws_.end() && Type::of(draw->second) == Type::of(tensor) &&
          std::ranges::all_of(output->uses(), is_unread_here)) {
        tensor = draw->second;
      }
      // A cut-out's tensors share one mapping, which a long-lived one would keep alive.
      if (is_read_later(output)) tensor = carried_[output->name] = tensor.clone();
      if (made_at_.contains(output->name)) fetched.taps[output->name] = tensor;
    }
  }

  Runner& runner_;
  const Model& model_;
  TapOptions options_;
  FoldedNodes folded_;
  std::optional<interp::Inference> declared_;  // unless the model is flat and static
  std::optional<interp::Inference> typed_;     // if the outputs are to have their types
  std::vector<bool> can_cut_before_;           // each node
  int failures_left_ = kMostFailedNodes;
  std::vector<Span> spans_;
  std::unordered_map<const Value*, size_t> last_read_;  // positions among the nodes
  std::unordered_map<std::string, size_t> made_at_;     // the same, for wanted tensors
  TensorMap draws_;
  TensorMap carried_;  // What later cut-outs read. Only the thread whose turn it is uses it.

  std::atomic<bool> is_cancelled_ = false;
  std::deque<std::shared_future<Fetched>> started_;
  size_t bytes_ahead_ = 0;
  size_t received_ = 0;  // cut-outs
  TensorMap ready_;
  std::set<std::string> on_cpu_;
  std::map<std::string, std::string> failed_nodes_;
  std::optional<FailedRun> failure_;
};

}  // namespace

std::unique_ptr<TapSource> tap_in_cut_outs(Runner& runner, const Model& model, TensorMap feeds,
                                           const std::unordered_set<std::string>& wanted, const TapOptions& options) {
  return std::make_unique<CutOutTaps>(runner, model, std::move(feeds), wanted, options);
}

}  // namespace assay::engines
