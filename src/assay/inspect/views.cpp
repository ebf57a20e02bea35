#include "assay/inspect/views.h"

#include <algorithm>
#include <array>

#include "assay/inputs/samples.h"
#include "assay/inspect/listing.h"
#include "assay/interp/reference.h"
#include "assay/io/provenance.h"
#include "assay/ir/cut_out.h"
#include "assay/scenario/scenario.h"
#include "assay/tensor/elements.h"

namespace assay::inspect {
namespace {

constexpr int64_t kFirstValues = 8;
constexpr int64_t kBins = 16;

std::vector<TypedName> typed(const std::vector<Value*>& values, const interp::Inference& types) {
  std::vector<TypedName> all;
  for (const Value* value : values)
    all.push_back(value != nullptr ? TypedName{value->name, types.type_of(*value)} : TypedName{});
  return all;
}

Tensor computed(const Value& value, const Model& model, const inputs::Sample& sample) {
  std::vector<Finding> notes;
  const TensorMap feeds = sample.load(notes);
  if (const auto fed = feeds.find(value.name); fed != feeds.end()) return fed->second;
  const std::array wanted{&value};
  const Model part = cut_out(model, {.nodes = nodes_behind(wanted, [](const Value&) { return false; }),
                                     .outputs = wanted,
                                     .type_of = [](const Value& each) { return each.type; }});
  return interp::run_reference(part, feeds)[0].rounded();
}

}  // namespace

NodeView view_of(const Node& node, const Model& model, const interp::Inference& types) {
  NodeView view{.name = node.label,
                .op = node.op_name(),
                .inputs = typed(node.inputs(), types),
                .outputs = typed(node.outputs(), types),
                .metadata = io::properties_of(node),
                .source = io::source_of(node),
                .flops = std::ranges::contains(model.graph->nodes(), &node) ? types.cost_of(node) : Dim::unknown()};
  for (const Attribute& attribute : node.attributes) view.attributes.emplace_back(attribute.name, text_of(attribute));
  return view;
}

TensorView view_of(const Value& value, const Model& model, const interp::Inference& types,
                   const inputs::Options& inputs) {
  TensorView view{.name = value.name, .type = types.type_of(value), .role = value.is_weight() ? "weight" : "input"};
  if (value.producer() != nullptr) {
    view.producer = value.producer()->label;
    view.role = is_constant(value) ? "constant" : "activation";
  }
  for (const Use& use : value.uses()) view.readers.push_back(use.node->label);
  Tensor tensor = types.known(&value).elements;
  if (!tensor && &value.graph() == model.graph.get()) {
    const inputs::Sample sample = scenario::find_samples(model, inputs).at(0);
    view.sample = sample.name;
    tensor = computed(value, model, sample);
    view.type = Type::of(tensor);
  }
  if (!tensor.is_array() || (!is_numeric(tensor.dtype()) && tensor.dtype() != DType::kString)) return view;
  for (int64_t i = 0; i < std::min(tensor.size(), kFirstValues); ++i)
    view.first_values.push_back(element_text(tensor, i, 4));
  if (!is_numeric(tensor.dtype())) return view;
  const Statistics statistics = statistics_of(tensor);
  view.statistics = statistics;
  if (statistics.max > statistics.min) view.histogram = histogram_of(tensor, statistics.min, statistics.max, kBins);
  return view;
}

}  // namespace assay::inspect
