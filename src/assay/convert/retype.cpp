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
  Retyper(const Model& model, const interp::Inference& types, DType half)
      : model_(model),
        types_(types),
        half_(half),
        made_(model),
        inputs_(std::from_range, model.graph->inputs),
        outputs_(std::from_range, model.graph->outputs) {
    made_.file.clear();
    made_.graph = copier_.copy_values(*model.graph);
    for_each_graph(*model.graph, [&](const Graph& graph) {
      for (const auto& value : graph.values()) names_.insert(value->name);
    });
    for (const auto& value : model.graph->values()) forms_[value.get()].wide = copier_.copy_of(value.get());
  }

  Model retyped(const std::set<const Node*>& narrow) {
    for (const Node* node : model_.graph->nodes()) {
      if (narrow.contains(node)) {
        add_narrow(*node);
        continue;
      }
      for (const Value* input : node->dependencies()) copier_.map(*input, form(*input, false));
      copier_.copy_node(*made_.graph, *node);
    }
    remove_dead_nodes(*made_.graph);
    remove_unused_weights(*made_.graph, true);
    // A weight that is left only in the narrow type keeps its name.
    for (const Value* weight : model_.graph->weights) {
      if (const Forms& forms = forms_[weight]; forms.narrow != nullptr && !forms.wide->is_weight())
        forms.narrow->name = weight->name;
    }
    assign_labels(made_);
    return made_;
  }

 private:
  struct Forms {
    Value *wide = nullptr, *narrow = nullptr;
  };

  [[nodiscard]] bool is_wide(const Value* value) const {
    return value != nullptr && types_.type_of(*value).is_tensor() && types_.type_of(*value).dtype == DType::kFloat32;
  }

  Value& add_value(const Value& like, DType dtype) {
    std::string name = text("{}_{}", like.name, dtype);
    while (!names_.insert(name).second) name += '_';
    return made_.graph->add_value(name);
  }

  void add_cast(Value* from, Value& to, DType dtype) {
    Node& cast = made_.graph->add_node({from}, {&to});
    cast.op_type = "Cast";
    cast.attributes = {{"to", int64_t{std::to_underlying(dtype)}}};
  }

  Value* form(const Value& value, bool is_narrow) {
    auto& [wide, narrow] = forms_[&value];
    if (!is_narrow && wide == nullptr) add_cast(narrow, *(wide = &add_value(value, DType::kFloat32)), DType::kFloat32);
    if (!is_narrow || narrow != nullptr) return is_narrow ? narrow : wide;
    narrow = &add_value(value, half_);
    if (value.constant() == nullptr || inputs_.contains(&value)) {
      add_cast(wide, *narrow, half_);
    } else {
      narrow->weight = {convert(*value.constant(), half_)};
      made_.graph->weights.push_back(narrow);
    }
    return narrow;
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
        outputs.back() = forms.narrow = &add_value(*output, half_);
        shown.push_back(output);
      } else {
        forms.narrow = std::exchange(forms.wide, nullptr);
        if (forms.narrow->type.is_tensor()) forms.narrow->type.dtype = half_;
      }
    }
    Node& copy = made_.graph->add_node(inputs, outputs);
    copy.name = node.name;
    copy.op_type = node.op_type;
    copy.rest = node.rest;
    copy.attributes = node.attributes;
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
  DType half_;
  Model made_;
  std::unordered_set<const Value*> inputs_, outputs_;
  Copier copier_;
  std::unordered_map<const Value*, Forms> forms_;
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
  return Retyper(model, types, half).retyped(narrow);
}

}  // namespace assay::conversion
