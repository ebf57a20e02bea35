#include "assay/verify/taps.h"

#include "assay/interp/inference.h"
#include "assay/ir/cut_out.h"

namespace assay::verify {
namespace {

// An engine takes more than linear time to load a graph, so very many small nodes are cut up too.
constexpr size_t kLeastBytesPerNode = 32 << 10;

size_t bytes_of(const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return dims ? byte_size(type.dtype, count_of(*dims)) : 0;
}

}  // namespace

Taps::Taps(engines::Engine& engine, const Model& model, const TensorMap& feeds, std::unordered_set<std::string> wanted,
           size_t budget)
    : engine_(engine), model_(model), wanted_(std::move(wanted)), carried_(feeds) {
  const std::vector<Node*>& nodes = model.graph->nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* value : nodes[i]->dependencies()) last_read_[value] = i;
    for (const Value* output : nodes[i]->outputs()) {
      if (output != nullptr && !is_constant(*output) && wanted_.contains(output->name)) made_at_[output->name] = i;
    }
  }
  plan(budget);
}

void Taps::plan(size_t budget) {
  const interp::Inference inference(model_, interp::types_of(carried_));
  const std::vector<Node*>& nodes = model_.graph->nodes();
  size_t bytes = 0;
  size_t joined_until = 0;  // Only tensors can cross a cut.
  for (size_t i = 0; i < nodes.size(); ++i) {
    size_t own = 0;
    for (const Value* value : nodes[i]->dependencies()) own += value->weight.tensor.bytes().size();
    for (const Value* output : nodes[i]->outputs()) {
      if (output != nullptr) own += bytes_of(inference.type_of(*output));
    }
    own = std::max(own, kLeastBytesPerNode);
    if (bytes > 0 && bytes + own > budget && joined_until < i) {
      part_ends_.push_back(i);
      bytes = 0;
    }
    bytes += own;
    for (const Value* output : nodes[i]->outputs()) {
      if (output == nullptr || inference.type_of(*output).is_tensor() || !last_read_.contains(output)) continue;
      joined_until = std::max(joined_until, last_read_.at(output));
    }
  }
  part_ends_.push_back(nodes.size());
}

Tensor Taps::take(const std::string& name) {
  const auto made = made_at_.find(name);
  if (made == made_at_.end()) return {};
  while (nodes_run_ <= made->second) run_next_part();
  auto entry = ready_.extract(name);
  if (!entry) return {};
  // A part's tensors share one mapping, which a long-lived one would keep alive.
  const auto carried = carried_.find(name);
  return carried != carried_.end() ? carried->second : std::move(entry.mapped());
}

void Taps::run_next_part() {
  const size_t end = part_ends_.at(parts_run_++);
  const auto& all = model_.graph->nodes();
  const std::vector<const Node*> nodes(all.begin() + static_cast<ptrdiff_t>(std::exchange(nodes_run_, end)),
                                       all.begin() + static_cast<ptrdiff_t>(end));
  const auto is_read_later = [&](const Value* value) {
    const auto last = last_read_.find(value);
    return last != last_read_.end() && last->second >= end;
  };
  std::vector<const Value*> outputs;
  for (const Node* node : nodes) {
    for (const Value* output : node->outputs()) {
      if (output == nullptr || is_constant(*output)) continue;
      if (made_at_.contains(output->name) || is_read_later(output)) outputs.push_back(output);
    }
  }
  if (outputs.empty()) return;

  TensorMap feeds;
  const auto type_of = [&](const Value& value) {
    const auto carried = carried_.find(value.name);
    return carried != carried_.end() ? Type::of(feeds[value.name] = carried->second) : Type();
  };
  const auto is_fed = [&](const Value& value) { return carried_.contains(value.name); };
  const Model part = cut_out(model_, {.nodes = nodes, .outputs = outputs, .type_of = type_of, .is_overridden = is_fed});
  const std::vector<Tensor> tensors = engine_.load(part)->run(feeds);

  for (const Node* node : nodes) {
    for (const Value* value : node->dependencies()) {
      if (!is_read_later(value)) carried_.erase(value->name);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!tensors[i]) continue;
    if (is_read_later(outputs[i])) carried_[outputs[i]->name] = tensors[i].clone();
    if (made_at_.contains(outputs[i]->name)) ready_[outputs[i]->name] = tensors[i];
  }
}

}  // namespace assay::verify
