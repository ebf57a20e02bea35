#include "assay/rewrite/patch.h"

#include <algorithm>
#include <ranges>

#include "assay/io/schemas.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::rewrite {

Value* input_of(const Node& node, size_t index) {
  return index < node.inputs().size() ? node.inputs()[index] : nullptr;
}

bool is_any_of(const Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::any_of(op_types, [&](std::string_view op_type) { return node.is(op_type); });
}

Patch::~Patch() {
  // Removes the new nodes of a patch that was not committed. Committed nodes have uses, and so stay.
  for (Node* node : nodes_ | std::views::reverse) {
    const auto is_needed = [&](const Value* v) {
      return v != nullptr && (!v->uses().empty() || context_.is_output(*v));
    };
    if (std::ranges::none_of(node->outputs(), is_needed)) Graph::unlink(*node);
  }
}

DType Patch::dtype(const Value* value) const {
  return value != nullptr ? context_.types().type_of(*value).dtype : DType::kUndefined;
}

std::optional<Shape> Patch::shape(const Value* value) const {
  if (value == nullptr || !context_.types().type_of(*value).is_tensor()) return std::nullopt;
  return context_.types().type_of(*value).shape;
}

int64_t Patch::rank(const Value* value) const {
  const std::optional<Shape> own = shape(value);
  return own ? std::ssize(*own) : -1;
}

bool Patch::have_same_shape(const Value* a, const Value* b) const {
  const std::optional<Shape> x = shape(a);
  const std::optional<Shape> y = shape(b);
  return x && y && std::ranges::equal(*x, *y, is_same);
}

Tensor Patch::constant(const Value* value) const {
  if (value == nullptr || !value->is_weight()) return {};
  const Tensor elements = known(value).elements;
  return elements.is_array() && is_numeric(elements.dtype()) ? elements : Tensor();
}

std::optional<double> Patch::uniform(const Value* value) const {
  const Tensor tensor = constant(value);
  if (tensor.size() == 0 || number_at(tensor, 0) != number_at(tensor, tensor.size() - 1)) return std::nullopt;
  const double first = number_at(tensor, 0);
  if (tensor.size() == 1) return first;
  const Statistics s = statistics_of(tensor);
  return s.finite == tensor.size() && s.min == s.max ? std::optional(first) : std::nullopt;
}

bool Patch::is_read_once(const Value* value) const {
  if (value == nullptr || context_.is_output(*value)) return false;
  const Node* reader = nullptr;
  for (const Use& use : value->uses()) {
    if (std::ranges::contains(nodes_, use.node)) continue;
    if (reader != nullptr && reader != use.node) return false;
    reader = use.node;
  }
  return true;
}

const Node* Patch::made_by(const Value* value, std::string_view op_type) const {
  const bool is_first = value != nullptr && value->producer() != nullptr && value->producer()->outputs()[0] == value;
  if (!is_first || &value->graph() != &graph_ || !value->producer()->is(op_type)) return nullptr;
  return *matched_.insert(value->producer()).first;
}

const Node* Patch::only_made_by(const Value* value, std::string_view op_type) const {
  const Node* node = made_by(value, op_type);
  return node != nullptr && is_read_once(value) ? node : nullptr;
}

std::optional<Dims> Patch::moved_integers(const Node& node, std::string_view name, size_t input) const {
  if (input_of(node, input) == nullptr) return attribute_or(node, name, Dims{});
  const Tensor tensor = known(input_of(node, input)).elements;
  return tensor ? std::optional(integers_of(tensor)) : std::nullopt;
}

Value* Patch::weight(Tensor tensor, const std::string& stem) {
  return weights_.emplace_back(
      &context_.add_weight(graph_, stem.empty() ? root_.label + "_constant" : stem, std::move(tensor)));
}

Value* Patch::integers(const Dims& values) { return weight(tensor_of(DType::kInt64, {std::ssize(values)}, values)); }

Value* Patch::number(DType dtype, double value) { return weight(scalar_of(dtype, value)); }

std::vector<Value*> Patch::add_like(const Node& like, const std::string& op_type, std::vector<Value*> inputs,
                                    std::vector<Attribute> attributes, size_t outputs) {
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();
  std::vector<Value*> results;
  for (size_t i = 0; i < (outputs > 0 ? outputs : like.outputs().size()); ++i) {
    const bool is_wanted = outputs > 0 || like.outputs()[i] != nullptr;
    results.push_back(is_wanted ? &context_.add_value(graph_, text("{}_{}", like.label, op_type)) : nullptr);
  }
  Node& node = graph_.add_node(std::move(inputs), results);
  node.name = like.name;
  node.label = like.label;
  node.rest = like.rest;
  node.op_type = op_type;
  node.attributes = std::move(attributes);
  adopt(node);
  return results;
}

void Patch::adopt(Node& node) {
  nodes_.push_back(&node);
  context_.learn(node);
}

Value* Patch::add(const std::string& op_type, std::vector<Value*> inputs, std::vector<Attribute> attributes) {
  return add_like(root_, op_type, std::move(inputs), std::move(attributes), 1)[0];
}

Value* Patch::copy(const Node& node, std::vector<Value*> inputs, const std::vector<Attribute>& changed) {
  std::vector<Attribute> attributes = node.attributes;
  for (const Attribute& each : changed) {
    std::erase_if(attributes, [&](const Attribute& old) { return old.name == each.name; });
    if (!std::holds_alternative<std::monostate>(each.content)) attributes.push_back(each);
  }
  return add_like(node, node.op_type, std::move(inputs), std::move(attributes))[0];
}

Value* Patch::add_with_axes(const std::string& op_type, Value* input, const Dims& axes,
                            std::vector<Attribute> attributes) {
  const io::Schema* schema = io::find_schema(op_type, opset());
  if (schema != nullptr && schema->inputs.size() > 1)
    return add(op_type, {input, integers(axes)}, std::move(attributes));
  attributes.push_back({"axes", axes});
  return add(op_type, {input}, std::move(attributes));
}

bool Patch::replace(Value* old, Value* by) {
  if (old == nullptr || by == nullptr || old == by) return false;
  replacements_.push_back({old, by});
  return true;
}

// Whether the replacement's producer can write to the old Value itself, which keeps its name and declared type.
bool Patch::can_take_name(const Replacement& replacement) const {
  const auto& [old, by] = replacement;
  if (std::ranges::count(replacements_, by, &Replacement::by) > 1 || context_.is_output(*by)) return false;
  if (std::ranges::contains(nodes_, by->producer())) return true;
  return context_.is_output(*old) && by->producer() != nullptr && &by->graph() == &graph_;
}

bool Patch::is_no_op() const {
  return root_.is("Identity") && context_.is_output(*replacements_.at(0).old) && !can_take_name(replacements_[0]);
}

void Patch::commit() {
  const auto release = [](Value* value) {
    Node* node = value->mutable_producer();
    const auto index = static_cast<size_t>(std::ranges::find(node->outputs(), value) - node->outputs().begin());
    Graph::set_output(*node, index, nullptr);
    return std::pair(node, index);
  };
  const auto redirect = [](const Value* from, Value* to) {
    while (!from->uses().empty()) Graph::set_input(*from->uses().back().node, from->uses().back().index, to);
  };
  std::vector<Node*> replaced;
  for (Replacement replacement : replacements_) {
    auto& [old, by] = replacement;
    replaced.push_back(old->mutable_producer());
    if (context_.is_output(*old) && !can_take_name(replacement)) by = add("Identity", {by});
    if (can_take_name(replacement)) {
      release(old);
      const auto [node, index] = release(by);
      Graph::set_output(*node, index, old);
      redirect(by, old);
    } else if (std::ranges::contains(weights_, by) && by->uses().empty()) {
      release(old);
      context_.make_weight(*old, by->weight.tensor);
    } else {
      redirect(old, by);
    }
  }
  for (Node* node : replaced) context_.drop_if_unused(node);
  // If several new nodes have one name, the last keeps it, since that one computes the original node's result.
  for (Node* node : nodes_ | std::views::reverse) {
    context_.drop_if_unused(node);
    if (!node->outputs().empty()) context_.claim_name(*node);
  }
}

}  // namespace assay::rewrite
