#include "assay/engines/taps.h"

#include <algorithm>
#include <ranges>

#include "assay/interp/inference.h"
#include "assay/ir/cut_out.h"

namespace assay::engines {
namespace {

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

}  // namespace

std::unordered_set<std::string> computed_names(const Graph& graph) {
  std::unordered_set<std::string> names;
  for (const auto& value : graph.values()) {
    if (value->producer() != nullptr) names.insert(value->name);
  }
  return names;
}

Taps::Taps(Sessions& sessions, const Model& model, TensorMap feeds, const std::unordered_set<std::string>& wanted,
           size_t budget)
    : sessions_(sessions), model_(model), carried_(std::move(feeds)) {
  const std::vector<Node*>& nodes = model.graph->nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* value : nodes[i]->dependencies()) last_read_[value] = i;
    for (const Value* output : nodes[i]->outputs()) {
      if (output == nullptr) continue;
      if (!is_constant(*output) && wanted.contains(output->name)) made_at_[output->name] = i;
      draws_.insert(carried_.extract(output->name));
    }
  }
  if (sessions.info().shows_in_place) return;
  plan(budget);
  start_next_part();
}

// A compiler may hand a name on to a tensor that is laid out otherwise.
void Taps::take_in_place() {
  const interp::Inference inference(model_, interp::types_of(carried_));
  const TensorMap shown = sessions_.show(model_, carried_, {std::from_range, made_at_ | std::views::keys});
  const std::unordered_set outputs(std::from_range, model_.graph->outputs);
  for (const auto& value : model_.graph->values()) {
    const auto found = shown.find(value->name);
    if (found == shown.end()) continue;
    const Type& type = inference.type_of(*value);
    if (outputs.contains(value.get()) ||
        (found->second.dtype() == type.dtype && found->second.dims() == type.dims().value_or(found->second.dims())))
      ready_.insert(*found);
  }
  nodes_fetched_ = model_.graph->nodes().size();
}

void Taps::plan(size_t budget) {
  const interp::Inference inference(model_, interp::types_of(carried_));
  const std::vector<Node*>& nodes = model_.graph->nodes();
  size_t bytes = 0;
  size_t joined_until = 0;  // Only tensors can cross a cut.
  bool follows_draw = false;
  for (size_t i = 0; i < nodes.size(); ++i) {
    size_t own = 0;
    for (const Value* value : nodes[i]->dependencies()) own += value->weight.tensor.bytes().size();
    for (const Value* output : nodes[i]->outputs()) {
      if (output != nullptr) own += bytes_of(inference.type_of(*output));
    }
    own = std::max(own, kLeastBytesPerNode);
    if (bytes > 0 && (bytes + own > budget || follows_draw) && joined_until < i) {
      part_ends_.push_back(i);
      bytes = 0;
    }
    bytes += own;
    follows_draw = false;
    for (const Value* output : nodes[i]->outputs()) {
      if (output == nullptr || !last_read_.contains(output)) continue;
      follows_draw |= draws_.contains(output->name);
      if (is_plain_tensor(inference.type_of(*output), *nodes[i])) continue;
      joined_until = std::max(joined_until, last_read_.at(output));
    }
  }
  part_ends_.push_back(nodes.size());
}

Tensor Taps::take(const std::string& name) {
  const auto made = made_at_.find(name);
  if (made == made_at_.end()) return {};
  if (nodes_fetched_ == 0 && sessions_.info().shows_in_place) take_in_place();
  while (nodes_fetched_ <= made->second) {
    ready_.merge(next_part_.get());
    nodes_fetched_ = part_ends_[parts_fetched_++];
    start_next_part();
  }
  auto entry = ready_.extract(name);
  return entry ? std::move(entry.mapped()) : Tensor();
}

void Taps::start_next_part() {
  if (parts_fetched_ == part_ends_.size()) return;
  next_part_ = std::async(std::launch::async, &Taps::run_part, this, nodes_fetched_, part_ends_[parts_fetched_]);
}

Taps::Tensors Taps::run_part(size_t begin, size_t end) {
  const std::vector<const Node*> nodes(std::from_range, std::span(model_.graph->nodes()).subspan(begin, end - begin));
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
  if (outputs.empty()) return {};

  TensorMap feeds;
  const auto type_of = [&](const Value& value) {
    const auto carried = carried_.find(value.name);
    return carried != carried_.end() ? type_holding(value, feeds[value.name] = carried->second) : Type();
  };
  const auto is_fed = [&](const Value& value) { return carried_.contains(value.name); };
  const Model part = cut_out(model_, {.nodes = nodes, .outputs = outputs, .type_of = type_of, .is_overridden = is_fed});
  std::vector<Tensor> tensors = sessions_.run(part, feeds);

  for (const Node* node : nodes) {
    for (const Value* value : node->dependencies()) {
      if (!is_read_later(value)) carried_.erase(value->name);
    }
  }
  Tensors taps;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = outputs[i]->name;
    if (!tensors[i]) continue;
    const auto draw = draws_.find(name);
    const auto is_unread_here = [&](const Use& use) { return !std::ranges::contains(nodes, use.node); };
    if (draw != draws_.end() && Type::of(draw->second) == Type::of(tensors[i]) &&
        std::ranges::all_of(outputs[i]->uses(), is_unread_here)) {
      tensors[i] = draw->second;
    }
    // A part's tensors share one mapping, which a long-lived one would keep alive.
    const Tensor& tensor = is_read_later(outputs[i]) ? carried_[name] = tensors[i].clone() : tensors[i];
    if (made_at_.contains(name)) taps[name] = tensor;
  }
  return taps;
}

}  // namespace assay::engines
