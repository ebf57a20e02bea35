#include "assay/conform/draft.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/interp/evaluate.h"
#include "assay/io/model_text.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

namespace assay::conform {

Draft::Draft(const Plan& plan, int64_t most_elements)
    : case_{.plan = plan}, most_elements_(most_elements), choices_(plan.seed, "choices"), values_(plan.seed, "values") {
  case_.model.opsets = {{.version = plan.opset}};
  case_.model.ir_version = std::max<int64_t>(io::lowest_ir_version(case_.model), 8);
  case_.model.graph->name = "case";
}

int64_t Draft::between(int64_t low, int64_t high) {
  if (high < low) invalid_model("there is nothing to choose from");
  const std::optional<std::vector<int64_t>>& given = case_.plan.choices;
  auto choice = static_cast<int64_t>(choices_.next() % (high - low + 1));
  if (given) choice = made_.size() < given->size() ? std::min((*given)[made_.size()], high - low) : 0;
  return low + made_.emplace_back(choice);
}

int64_t Draft::real_size(int64_t usual, int64_t most) {
  constexpr auto kSizes = std::to_array<int64_t>(
      {1, 3, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 34, 48, 63, 64, 65, 66, 96, 127, 128, 129, 130, 255, 257, 513});
  if (!has_real_sizes()) return usual;
  return kSizes.at(between(0, std::ranges::upper_bound(kSizes, most) - kSizes.begin() - 1));
}

int64_t Draft::size() {
  // With all axes long, most drafts would be too large.
  if (has_real_sizes() && long_axes_ < 2 && maybe()) return real_size(0, long_axes_++ == 0 ? 513 : 130);
  const auto size = pick<int64_t>({1, 2, 3, 4, 5, 2, 3, 4, 7, 8, 9, 17, 35});
  return maybe() && case_.plan.edge == EdgeCase::kEmpty ? 0 : size;
}

Dims Draft::dims(int64_t least_rank, int64_t most_rank) {
  Dims dims(between(least_rank, most_rank));
  std::ranges::generate(dims, [&] { return size(); });
  return dims;
}

Dims Draft::integers_between(int64_t count, int64_t low, int64_t high) {
  Dims values(count);
  std::ranges::generate(values, [&] { return between(low, high); });
  return values;
}

Dims Draft::broadcastable_to(const Dims& whole) {
  if (!maybe()) return whole;
  Dims part(whole.begin() + between(0, std::ssize(whole)), whole.end());
  for (int64_t& dim : part) dim = maybe() ? 1 : dim;
  return part;
}

Dims Draft::permutation(int64_t rank) {
  Dims order = ops::indices_below(rank);
  for (int64_t i = 0; i + 1 < rank; ++i) std::swap(order[i], order[between(i, rank - 1)]);
  return order;
}

Dims Draft::axes(int64_t rank) {
  Dims some = permutation(rank);
  some.resize(between(1, rank));
  for (int64_t& axis : some) axis = maybe_from_end(axis, rank);
  return some;
}

Tensor Draft::data(const Dims& dims, DType dtype) {
  if (count_of(dims) > most_elements_) invalid_model("the case is too large");
  Random own(case_.plan.seed + case_.data.size(), "data");
  const EdgeCase edge = std::ranges::contains(edges_of(dtype), case_.plan.edge) ? case_.plan.edge : EdgeCase::kOrdinary;
  const auto replaced = case_.plan.replaced.find(case_.data.size());
  return case_.data.emplace_back(replaced != case_.plan.replaced.end() ? replaced->second
                                                                       : values_of(edge, dtype, dims, own));
}

Tensor Draft::ranged(const Dims& dims, double low, double high, DType dtype) {
  if (count_of(dims) > most_elements_) invalid_model("the case is too large");
  return values_between(low, high, dtype, dims, values_);
}

Value& Draft::add(const std::string& prefix, const Tensor& tensor) {
  Graph& graph = *case_.model.graph;
  Value& value = graph.add_value(text("{}{}", prefix, graph.values().size()));
  value.type = Type::of(tensor);
  frame_.set(value, Estimate(tensor));
  return value;
}

Value* Draft::input(const Tensor& tensor) {
  Value& value = add("x", tensor);
  case_.inputs[value.name] = case_.values[value.name] = tensor;
  return case_.model.graph->inputs.emplace_back(&value);
}

Value* Draft::constant(const Tensor& tensor) {
  Value& value = add("c", tensor);
  value.weight = {tensor};
  return case_.model.graph->weights.emplace_back(&value);
}

Value* Draft::list(const Dims& values, DType dtype) { return constant(tensor_of(dtype, {std::ssize(values)}, values)); }

Value* Draft::scalar(double value, DType dtype) { return constant(scalar_of(dtype, value)); }

const io::Schema& Draft::schema(const std::string& op) const {
  const io::Schema* found = io::find_schema(op, opset());
  if (found == nullptr) invalid_model("opset {} has no operator {}", opset(), op);
  return *found;
}

DType Draft::type_for(const std::string& op, size_t input) {
  std::vector<DType> types = schema(op).inputs.at(input).types;
  std::erase_if(types, [](DType each) { return !is_numeric(each) || bits_of(each) < (is_float(each) ? 16 : 8); });
  std::ranges::stable_partition(types, [&](DType each) { return each == type() || each == DType::kInt64; });
  return types[between(0, std::ssize(types) - 1)];
}

Value* Draft::node(const std::string& op, std::vector<Value*> inputs, Attributes attributes, size_t outputs) {
  const io::Schema& known = schema(op);
  std::erase_if(attributes, [&](const auto& attribute) {
    const auto& [name, content] = attribute;
    if (std::ranges::contains(known.attributes, name)) return false;
    const size_t at = std::ranges::find(known.inputs, name, &io::Schema::Formal::name) - known.inputs.begin();
    if (at < known.inputs.size() && std::holds_alternative<Dims>(content)) {
      inputs.resize(std::max(inputs.size(), at + 1));
      inputs[at] = list(std::get<Dims>(content));
    }
    return true;
  });
  while (!inputs.empty() && inputs.back() == nullptr) inputs.pop_back();

  Graph& graph = *case_.model.graph;
  std::vector<Value*> results(outputs);
  std::ranges::generate(results, [&] { return &graph.add_value(text("y{}", graph.values().size())); });
  const auto earlier = std::ranges::count(graph.nodes(), op, &Node::op_type);
  Node& added = graph.add_node(inputs, results);
  added.op_type = op;
  added.name = added.label = earlier == 0 ? op : text("{}_{}", op, earlier + 1);
  for (auto& [name, content] : attributes) added.attributes.push_back({name, std::move(content)});

  const std::vector<Estimate> computed = interp::evaluate(added, frame_, {case_.model});
  for (const auto& [value, estimate] : std::views::zip(results, computed)) {
    const Tensor& tensor = case_.values[value->name] = estimate.rounded();
    if (tensor.size() > most_elements_) invalid_model("the case is too large");
    value->type = Type::of(tensor);
    frame_.set(*value, Estimate(tensor));
  }
  return results[0];
}

Case Draft::finish() {
  Graph& graph = *case_.model.graph;
  for (const auto& value : graph.values()) {
    if (value->producer() != nullptr && value->uses().empty()) graph.outputs.push_back(value.get());
  }
  const auto is_unread = [](const Value* value) { return value->uses().empty(); };
  for (const Value* input : graph.inputs | std::views::filter(is_unread)) case_.inputs.erase(input->name);
  std::erase_if(graph.inputs, is_unread);
  std::erase_if(graph.weights, is_unread);
  case_.plan.choices = made_;
  return case_;
}

std::shared_ptr<Graph> body_from(std::string source, DType type) {
  const std::map<DType, std::string> type_names{{DType::kFloat32, "float"}, {DType::kFloat64, "double"}};
  const std::string name = type_names.contains(type) ? type_names.at(type) : std::string(name_of(type));
  for (size_t at = source.find("T["); at != std::string::npos; at = source.find("T[")) source.replace(at, 1, name);
  return io::parse_model(R"(<ir_version: 8, opset_import: ["" : 17]> body )" + source).graph;
}

}  // namespace assay::conform
