#include "assay/convert/retype.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

#include "assay/io/schemas.h"
#include "assay/ir/copier.h"
#include "assay/ir/labels.h"
#include "assay/ir/unused.h"
#include "assay/tensor/elements.h"

namespace assay::conversion {
namespace {

const io::Schema* schema_of(const Node& node, const Model& model) {
  // All the floats of these have one type, as those of a Sum do.
  if (node.domain == "com.microsoft" && (node.op_type == "GroupQueryAttention" || node.op_type == "MultiHeadAttention"))
    return io::find_schema("Sum", opset_version(model.opsets, ""));
  return canonical_domain(node.domain).empty() ? io::find_schema(node.op_type, opset_version(model.opsets, ""))
                                               : nullptr;
}

bool takes(const std::vector<io::Schema::Formal>& formals, size_t index, DType half) {
  return !formals.empty() && std::ranges::contains(formals[std::min(index, formals.size() - 1)].types, half);
}

// Coordinates need more digits than 16 bits have.
bool stays_wide(const Node& node, size_t input) { return node.is("Resize") && input > 0; }

class Retyper {
 public:
  Retyper(const Model& model, const interp::Inference& types, const std::set<const Node*>& narrow, DType half)
      : model_(model), types_(types), narrow_(narrow), half_(half) {
    for_each_graph(*model.graph, [&](const Graph& graph) {
      for (const auto& value : graph.values()) names_.insert(value->name);
      inputs_.insert_range(graph.inputs);
      outputs_.insert_range(graph.outputs);
    });
  }

  Model retyped() {
    Model made = model_;
    made.file.clear();
    made.graph = retyped(*model_.graph);
    remove_dead_nodes(*made.graph);
    remove_unused_weights(*made.graph, true);
    // A weight that is left only in the narrow type keeps its name.
    for (const auto& [value, forms] : forms_) {
      if (value->is_weight() && forms.narrow != nullptr && !forms.wide->is_weight()) forms.narrow->name = value->name;
    }
    assign_labels(made);
    return made;
  }

 private:
  struct Forms {
    Value *wide = nullptr, *narrow = nullptr;
  };

  std::shared_ptr<Graph> retyped(const Graph& graph) {
    std::shared_ptr<Graph> made = copier_.copy_values(graph);
    for (const auto& value : graph.values()) forms_[value.get()].wide = copier_.copy_of(value.get());
    Graph* const outer = std::exchange(graph_, made.get());
    const size_t casts_before = casts_.size();
    for (const Node* node : graph.nodes()) narrow_.contains(node) ? add_narrow(*node) : add_wide(*node);
    for (auto [own, output] : std::views::zip(made->outputs, graph.outputs)) own = form(*output, false);
    // No other graph sees the casts of this one.
    for (; outer != nullptr && casts_.size() > casts_before; casts_.pop_back()) *casts_.back() = nullptr;
    graph_ = outer;
    return made;
  }

  [[nodiscard]] bool is_wide(const Value* value) const {
    return value != nullptr && types_.type_of(*value).is_tensor() && types_.type_of(*value).dtype == DType::kFloat32;
  }

  Value& add_value(Graph& graph, const Value& like, DType dtype) {
    std::string name = text("{}_{}", like.name, dtype);
    while (!names_.insert(name).second) name += '_';
    return graph.add_value(name);
  }

  void add_cast(Value* from, Value& to, DType dtype) {
    Node& cast = graph_->add_node({from}, {&to});
    cast.op_type = "Cast";
    cast.attributes = {{"to", int64_t{std::to_underlying(dtype)}}};
  }

  // A large weight that some node needs in float32 is not stored a second time.
  [[nodiscard]] bool is_stored_narrow(const Value& value) const {
    constexpr int64_t kLarge = 4096;
    if (value.constant() == nullptr || inputs_.contains(&value)) return false;
    return value.constant()->size() < kLarge ||
           std::ranges::all_of(value.uses(), [&](const Use& use) { return narrow_.contains(use.node); });
  }

  Value* form(const Value& value, bool is_narrow) {
    auto& [wide, narrow] = forms_[&value];
    Value*& wanted = is_narrow ? narrow : wide;
    if (wanted != nullptr) return wanted;
    if (is_narrow && is_stored_narrow(value)) {
      narrow = wide->graph().weights.emplace_back(&add_value(wide->graph(), value, half_));
      narrow->weight = {convert(*value.constant(), half_)};
      return narrow;
    }
    const DType dtype = is_narrow ? half_ : DType::kFloat32;
    wanted = &add_value(*graph_, value, dtype);
    add_cast(is_narrow ? wide : narrow, *wanted, dtype);
    casts_.push_back(&wanted);
    return wanted;
  }

  Node& add_like(const Node& node, std::vector<Value*> inputs, std::vector<Value*> outputs) {
    Node& copy = graph_->add_node(std::move(inputs), std::move(outputs));
    copy.name = node.name;
    copy.op_type = node.op_type;
    copy.domain = node.domain;
    copy.overload = node.overload;
    copy.rest = node.rest;
    copy.attributes = node.attributes;
    return copy;
  }

  // The inputs and outputs of its subgraphs keep their types too.
  void add_wide(const Node& node) {
    const auto wide_forms = [&](std::vector<Value*> values) {
      for (Value*& value : values) value = value != nullptr ? form(*value, false) : nullptr;
      return values;
    };
    for (Attribute& attribute : add_like(node, wide_forms(node.inputs()), wide_forms(node.outputs())).attributes) {
      if (auto* one = std::get_if<std::shared_ptr<Graph>>(&attribute.content)) *one = retyped(**one);
      if (auto* many = std::get_if<Attribute::Graphs>(&attribute.content)) {
        for (auto& graph : *many) graph = retyped(*graph);
      }
    }
  }

  void add_narrow(const Node& node) {
    const io::Schema& schema = *schema_of(node, model_);
    std::vector<Value*> inputs;
    for (const auto& [i, input] : node.inputs() | std::views::enumerate) {
      // These take their input in whichever type it has.
      const bool narrows =
          is_wide(input) && takes(schema.inputs, i, half_) && !stays_wide(node, i) &&
          (!(node.is("Cast") || node.is("Shape") || node.is("Size")) || forms_[input].narrow != nullptr);
      inputs.push_back(input != nullptr ? form(*input, narrows) : nullptr);
    }
    std::vector<Value*> outputs;
    std::vector<const Value*> shown;
    for (const auto& [i, output] : node.outputs() | std::views::enumerate) {
      outputs.push_back(output != nullptr ? forms_[output].wide : nullptr);
      if (!is_wide(output) || !takes(schema.outputs, i, half_)) continue;
      Forms& forms = forms_[output];
      if (outputs_.contains(output)) {
        outputs.back() = forms.narrow = &add_value(*graph_, *output, half_);
        shown.push_back(output);
      } else {
        forms.narrow = std::exchange(forms.wide, nullptr);
        if (forms.narrow->type.is_tensor()) forms.narrow->type.dtype = half_;
      }
    }
    Node& copy = add_like(node, inputs, outputs);
    if (is_wide(node.outputs()[0])) retype_attributes(copy);
    for (const Value* output : shown) add_cast(forms_[output].narrow, *forms_[output].wide, DType::kFloat32);
  }

  void retype_attributes(Node& node) const {
    if (node.is("ConstantOfShape") && node.attributes.empty())
      node.attributes = {{"value", StoredTensor{Tensor::zeros(half_, {1})}}};
    for (Attribute& attribute : node.attributes) {
      if (attribute.name == "to" || attribute.name == "dtype") attribute.content = int64_t{std::to_underlying(half_)};
      if (auto* stored = std::get_if<StoredTensor>(&attribute.content)) *stored = {convert(stored->tensor, half_)};
    }
  }

  const Model& model_;
  const interp::Inference& types_;
  const std::set<const Node*>& narrow_;
  DType half_;
  Graph* graph_ = nullptr;  // the one that is being written
  std::unordered_set<const Value*> inputs_, outputs_;
  Copier copier_;
  std::unordered_map<const Value*, Forms> forms_;
  std::vector<Value**> casts_;  // the places in forms_ that hold the result of a Cast
  std::unordered_set<std::string> names_;
};

}  // namespace

bool can_narrow(const Node& node, const Model& model, const interp::Inference& types, DType half) {
  const io::Schema* schema = schema_of(node, model);
  // Engines rarely have these operators in 16 bits, or their results are counts or coordinates.
  static const std::set<std::string_view> kNeverNarrowed{
      "Constant", "CumSum", "DequantizeLinear", "NonMaxSuppression", "QuantizeLinear", "Range", "RoiAlign"};
  if (schema == nullptr || !node.subgraphs().empty() || node.outputs().empty() || node.outputs()[0] == nullptr ||
      interp::is_random(node, model))
    return false;
  if (node.is("Shape") || node.is("Size")) return true;
  const auto is_plain = [&](const Value* value) {
    const Type& type = value != nullptr ? types.type_of(*value) : Type::tensor(DType::kBool);
    return type.is_tensor() && type.dtype != DType::kUndefined;
  };
  const ops::Known result = types.known(node.outputs()[0]);
  const auto holds_sizes = [&](const Value* value) {
    return types.known(value).sizes && is_float(types.known(value).type.dtype);
  };
  if (kNeverNarrowed.contains(node.op_type) || result.sizes || std::ranges::any_of(node.inputs(), holds_sizes) ||
      !std::ranges::all_of(node.inputs(), is_plain) || !is_plain(node.outputs()[0]))
    return false;
  if (result.type.dtype == DType::kFloat32) return takes(schema->outputs, 0, half);
  const auto is_wide = [&](const Value* value) { return types.known(value).type.dtype == DType::kFloat32; };
  return !node.inputs().empty() && is_wide(node.inputs()[0]) && takes(schema->inputs, 0, half);
}

Model with_narrow_nodes(const Model& model, const interp::Inference& types, const std::set<const Node*>& narrow,
                        DType half) {
  return Retyper(model, types, narrow, half).retyped();
}

}  // namespace assay::conversion
