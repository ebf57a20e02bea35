#include "assay/evaluate/alignment.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/convert/opset.h"
#include "assay/evaluate/qdq_form.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/rewrite/patch.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::evaluate {
namespace {

using quantize::Counterpart;
using rewrite::is_any_of;

// A quantiser gives these the scale of their input, or folds them into its range. So they belong to the layer before.
bool follows_layer(const Node& node) {
  return is_any_of(node,
                   {"Relu", "Clip", "MaxPool", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Identity"});
}

std::vector<const Node*> readers_of(const Value& value) {
  std::vector<const Node*> readers;
  for (const Use& use : value.uses()) {
    if (!use.node->is("Shape") && !std::ranges::contains(readers, use.node)) readers.push_back(use.node);
  }
  return readers;
}

bool is_graph_output(const Value& value) { return std::ranges::contains(value.graph().outputs, &value); }

bool have_same_constants(const Node& a, const Node& b) {
  return std::ranges::equal(a.inputs(), b.inputs(), [](const Value* x, const Value* y) {
    const Tensor* first = x != nullptr ? x->constant() : nullptr;
    const Tensor* second = y != nullptr ? y->constant() : nullptr;
    return first == nullptr || second == nullptr ? first == second : *first == *second;
  });
}

// If all the value's readers get it through quantisers of one grid, what they get; else the value itself.
std::vector<const Value*> as_it_is_read(const Value& value) {
  const std::vector<const Node*> quantizers = readers_of(value);
  std::vector<const Value*> after;
  for (const Node* quantizer : quantizers) {
    if (quantizer->op_type != "QuantizeLinear" || !have_same_constants(*quantizer, *quantizers[0])) return {&value};
    for (const Node* reader : readers_of(*quantizer->outputs()[0])) {
      if (reader->op_type != "DequantizeLinear" || &reader->outputs()[0]->graph() != &value.graph()) return {&value};
      after.push_back(reader->outputs()[0]);
    }
  }
  return after.empty() || is_graph_output(value) ? std::vector{&value} : after;
}

std::vector<const Value*> computed_values(const Model& model) {
  const auto fixed = static_nodes(*model.graph);
  std::vector<const Value*> values;
  for (const Node* node : model.graph->nodes()) {
    for (const Value* output : node->outputs()) {
      if (output != nullptr && !fixed.contains(node)) values.push_back(output);
    }
  }
  return values;
}

std::vector<std::string> value_names(const std::vector<const Value*>& values) {
  return {std::from_range, values | std::views::transform(&Value::name)};
}

bool may_stand_for(const Tensor& ours, const Tensor& theirs) {
  return ours.is_array() && theirs.is_array() && ours.dims() == theirs.dims() &&
         (ours.dtype() == theirs.dtype() || (is_float(ours.dtype()) && is_float(theirs.dtype())));
}

// Whether each channel is the same but for a factor, as where a quantiser has evened out their ranges. Factors must
// explain the difference far better than a range that cuts the values off, which is damage.
bool is_rescaled(const Tensor& ours, const Tensor& theirs) {
  const std::vector<double> x = numbers_of(ours);
  const std::vector<double> y = numbers_of(theirs);
  const Statistics span = statistics_of(theirs);
  double left_by_clipping = 0;
  for (const auto [exact, got] : std::views::zip(x, y))
    left_by_clipping += std::pow(std::min(std::max(exact, span.min), span.max) - got, 2);
  for (const int64_t axis : {std::min<int64_t>(1, ours.rank() - 1), ours.rank() - 1}) {
    if (axis < 0) break;
    const int64_t stride = count_of(ours.dims(), axis + 1, ours.rank());
    const int64_t channels = ours.dims()[axis] * 4 <= ours.size() ? ours.dims()[axis] : 1;
    std::vector<std::array<double, 3>> sums(channels);
    for (int64_t i = 0; i < ours.size(); ++i) {
      auto& [xx, xy, yy] = sums[i / stride % channels];
      xx += x[i] * x[i];
      xy += x[i] * y[i];
      yy += y[i] * y[i];
    }
    double left = 0;
    double whole = 0;
    for (const auto& [xx, xy, yy] : sums) {
      left += xx > 0 ? yy - (xy * xy / xx) : yy;
      whole += yy;
    }
    if (left < 0.2 * whole && left < 0.5 * left_by_clipping) return true;
  }
  return false;
}

Model raised_to(const Model& model, int64_t opset) {
  if (opset_version(model.opsets, "") == opset) return model;
  rewrite::Result result;
  const std::optional<Model> raised = conversion::with_opset(model, opset, {}, result);
  if (!raised) unsupported("the two have different opsets, and {}", result.findings.at(0).message);
  return *raised;
}

class Aligner {
 public:
  Aligner(const Model& model, const Model& copy, engines::Engine& engine, const TensorMap& feeds) {
    const int64_t opset = std::max(opset_version(model.opsets, ""), opset_version(copy.opsets, ""));
    model_ = raised_to(with_outputs(inline_functions(model), {}), opset);
    copy_ = in_qdq_form(raised_to(inline_functions(copy), opset));
    for (const auto& [to, from] : {std::pair(&model_, &copy_), {&copy_, &model_}}) {
      for (const Opset& each : from->opsets) {
        if (opset_version(to->opsets, canonical_domain(each.domain)) == 0) to->opsets.push_back(each);
      }
      to->ir_version = std::max(to->ir_version, from->ir_version);
    }
    ours_ = computed_values(model_);
    theirs_ = computed_values(copy_);
    our_values_ = values_on(engine, model_, value_names(ours_), feeds);
    their_values_ = values_on(engine, copy_, value_names(theirs_), feeds_for(copy_, model_, feeds));
  }

  Alignment run() {
    pair_ends();
    pair_by_names();
    if (4 * shared_.size() < ours_.size()) pair_by_values();
    drop_unfit();
    Alignment aligned{model_, copy_};
    for (const Node* node : model_.graph->nodes()) {
      if (Layer layer = layer_ending_in(*node); !layer.nodes.empty() && is_changed(layer))
        aligned.layers.push_back(std::move(layer));
    }
    return aligned;
  }

 private:
  [[nodiscard]] const Tensor& our(const Value* value) const { return our_values_.at(value->name); }
  [[nodiscard]] const Tensor& their(const Value* value) const { return their_values_.at(value->name); }

  void pair(const Value* ours, const std::vector<const Value*>& theirs) {
    const auto is_taken = [&](const Value* value) { return origins_.contains(value); };
    if (shared_.contains(ours) || std::ranges::any_of(theirs, is_taken)) return;
    shared_[ours] = theirs;
    for (const Value* value : theirs) origins_[value] = ours;
  }

  void pair_if_fit(const Value* ours, const Value* theirs) {
    if (may_stand_for(our(ours), their(theirs))) pair(ours, as_it_is_read(*theirs));
  }

  void pair_ends() {
    const std::vector<const Value*> inputs = copy_.graph->required_inputs();
    for (const auto [index, input] : std::views::enumerate(model_.graph->required_inputs())) {
      const auto named = std::ranges::find(inputs, input->name, &Value::name);
      pair(input, {named != inputs.end() ? *named : inputs.at(index)});
    }
    for (const auto [output, place] : std::views::zip(model_.graph->outputs, output_places(copy_, model_))) {
      const Value* theirs = copy_.graph->outputs[place];
      if (our_values_.contains(output->name) && their_values_.contains(theirs->name) && our(output).is_array())
        pair(output, {theirs});
    }
  }

  // Quantisers keep a tensor's name, or give its integers that name with an ending.
  void pair_by_names() {
    std::map<std::string, const Value*> by_name;
    for (const Value* value : ours_) by_name[value->name] = value;
    std::map<const Value*, std::vector<const Value*>> dequantized;
    for (const Value* value : theirs_) {
      if (const auto found = by_name.find(value->name); found != by_name.end()) pair_if_fit(found->second, value);
      if (value->producer()->op_type != "DequantizeLinear") continue;
      const std::string& integers = value->producer()->inputs()[0]->name;
      const auto found = by_name.find(integers.substr(0, integers.rfind('_')));
      if (found != by_name.end() && may_stand_for(our(found->second), their(value)))
        dequantized[found->second].push_back(value);
    }
    for (const Value* value : ours_) {
      if (!dequantized.contains(value)) continue;
      // The integers may have the name from before a Relu that their range stands in for.
      const std::vector<const Node*> readers = readers_of(*value);
      const bool is_clamped = readers.size() == 1 && is_any_of(*readers[0], {"Relu", "Clip"}) &&
                              std::ranges::none_of(readers_of(*dequantized.at(value)[0]), [&](const Node* reader) {
                                return reader->op_type == readers[0]->op_type;
                              });
      pair(is_clamped ? readers[0]->outputs()[0] : value, dequantized.at(value));
    }
  }

  // Two tensors are a pair if each is the other's nearest.
  void pair_by_values() {
    constexpr double kFarthest = 0.7;
    std::map<Dims, std::vector<std::pair<const Value*, Tensor>>> by_shape;
    for (const Value* value : theirs_) {
      if (is_float(their(value).dtype()) && !origins_.contains(value) && as_it_is_read(*value)[0] == value)
        by_shape[their(value).dims()].emplace_back(value, sample_of(their(value)));
    }
    std::vector<std::tuple<double, const Value*, const Value*>> near;
    for (const Value* value : ours_) {
      if (!is_float(our(value).dtype()) || shared_.contains(value)) continue;
      const Tensor sample = sample_of(our(value));
      for (const auto& [other, values] : by_shape[our(value).dims()]) {
        if (const double distance = relative_distance(sample, values); distance < kFarthest)
          near.emplace_back(distance, value, other);
      }
    }
    std::ranges::stable_sort(near, {}, [](const auto& each) { return std::get<0>(each); });
    std::set<const Value*> seen;
    for (const auto& [distance, ours, theirs] : near) {
      if (const bool is_new = seen.insert(ours).second; seen.insert(theirs).second && is_new) pair(ours, {theirs});
    }
  }

  [[nodiscard]] double error_in(const Value* value) const {
    return relative_distance(sample_of(our(value)), sample_of(their(shared_.at(value)[0])));
  }

  // The largest error among the next shared tensors.
  [[nodiscard]] double error_after(const Value& value) const {
    double worst = 0;
    std::vector<const Value*> open{&value};
    std::set<const Value*> seen;
    while (!open.empty()) {
      const Value* from = open.back();
      open.pop_back();
      for (const Node* reader : readers_of(*from)) {
        for (const Value* next : reader->outputs()) {
          if (next == nullptr || !seen.insert(next).second) continue;
          if (!shared_.contains(next)) open.push_back(next);
          if (shared_.contains(next)) worst = std::max(worst, error_in(next));
        }
      }
    }
    return worst;
  }

  // A rescaled tensor is far off, and the error is gone once a layer has read it.
  void drop_unfit() {
    constexpr double kLeastRescaling = 0.1;
    for (const Value* value : ours_ | std::views::reverse) {
      if (!shared_.contains(value) || is_graph_output(*value) || !is_float(our(value).dtype())) continue;
      const std::vector<const Node*> readers = readers_of(*value);
      const double error = error_in(value);
      const bool is_inner = readers.size() == 1 && follows_layer(*readers[0]);
      if (!is_inner && !(error > kLeastRescaling && error > 2 * error_after(*value) &&
                         is_rescaled(our(value), their(shared_.at(value)[0]))))
        continue;
      for (const Value* theirs : shared_.at(value)) origins_.erase(theirs);
      shared_.erase(value);
    }
  }

  [[nodiscard]] Counterpart counterpart(const Value* ours, const Value* theirs) const {
    const auto type = [](const TensorMap& values, const Value* value) {
      return value->producer() != nullptr ? values.at(value->name).dtype() : value->type.dtype;
    };
    return {ours, theirs, type(our_values_, ours), type(their_values_, theirs)};
  }

  [[nodiscard]] Layer layer_ending_in(const Node& node) const {
    Layer layer;
    std::vector<const Value*> ours;
    std::vector<const Value*> theirs;
    for (const Value* output : node.outputs()) {
      if (!shared_.contains(output)) continue;
      const std::vector<const Value*>& all = shared_.at(output);
      layer.copied.outputs.push_back(counterpart(ours.emplace_back(output), theirs.emplace_back(all[0])));
      for (const Value* twin : all | std::views::drop(1)) layer.twins.push_back(counterpart(output, twin));
    }
    layer.nodes = nodes_behind(ours, [&](const Value& value) { return shared_.contains(&value); });
    layer.copied.nodes = nodes_behind(theirs, [&](const Value& value) { return origins_.contains(&value); });
    std::set<const Value*> seen(std::from_range, ours);
    seen.insert_range(theirs);
    for (const Value* read : layer.nodes | std::views::transform(&Node::dependencies) | std::views::join) {
      if (shared_.contains(read) && seen.insert(read).second)
        layer.inputs.push_back(counterpart(read, shared_.at(read)[0]));
    }
    for (const Value* read : layer.copied.nodes | std::views::transform(&Node::dependencies) | std::views::join) {
      if (origins_.contains(read) && seen.insert(read).second)
        layer.copied.inputs.push_back(counterpart(origins_.at(read), read));
    }
    return layer;
  }

  static bool is_changed(const Layer& layer) {
    const auto is_retyped = [](const Counterpart& pair) { return pair.our_type != pair.their_type; };
    return std::ranges::any_of(layer.copied.outputs, is_retyped) ||
           !std::ranges::equal(layer.nodes, layer.copied.nodes, [](const Node* a, const Node* b) {
             return a->op_type == b->op_type && a->subgraphs().empty() && have_same_constants(*a, *b);
           });
  }

  Model model_, copy_;
  std::vector<const Value*> ours_, theirs_;
  TensorMap our_values_, their_values_;
  std::map<const Value*, std::vector<const Value*>> shared_;  // from the model's tensors to the copy's
  std::map<const Value*, const Value*> origins_;              // and back
};

}  // namespace

std::vector<std::string> Layer::labels() const {
  std::vector<std::string> names;
  const auto is_on_sizes = [&](const Node* node) { return is_any_of(*node, {"Shape", "Constant", "ConstantOfShape"}); };
  std::set<const Node*> aside;
  for (const Node* node : nodes) {
    const auto is_aside = [&](const Value* value) { return is_constant(*value) || aside.contains(value->producer()); };
    if (is_on_sizes(node) || std::ranges::all_of(node->dependencies(), is_aside)) aside.insert(node);
    if (!aside.contains(node) && !follows_layer(*node)) names.push_back(node->label);
  }
  return names.empty() ? std::vector{nodes.back()->label} : names;
}

Alignment align(const Model& model, const Model& copy, engines::Engine& engine, const TensorMap& feeds) {
  return Aligner(model, copy, engine, feeds).run();
}

TensorMap feeds_for(const Model& copy, const Model& model, const TensorMap& feeds) {
  const std::vector<const Value*> ours = model.graph->required_inputs();
  const std::vector<const Value*> theirs = copy.graph->required_inputs();
  if (ours.size() != theirs.size())
    bad_input("the copy takes {}, and the model {}", inputs::list_inputs(*copy.graph),
              inputs::list_inputs(*model.graph));
  TensorMap adapted = feeds;
  for (const Value* input : ours) adapted.erase(input->name);
  for (const auto [own, input] : std::views::zip(ours, theirs)) {
    const Tensor& given = feeds.at(std::ranges::contains(ours, input->name, &Value::name) ? input->name : own->name);
    const DType wanted = input->type.dtype;
    if (given.is_array() && is_float(given.dtype()) != is_float(wanted))
      bad_input("the copy takes \"{}\" as {}, and the model as {}", input->name, wanted, given.dtype());
    adapted[input->name] = given.is_array() && is_numeric(wanted) ? convert(given, wanted) : given;
  }
  return adapted;
}

std::vector<size_t> output_places(const Model& copy, const Model& model) {
  const std::vector<Value*>& theirs = copy.graph->outputs;
  std::vector<size_t> places;
  for (const Value* output : model.graph->outputs)
    places.push_back(std::ranges::find(theirs, output->name, &Value::name) - theirs.begin());
  if (!std::ranges::contains(places, theirs.size())) return places;
  if (theirs.size() != places.size())
    bad_input("the copy has {}, and the model {}", counted(std::ssize(theirs), "output"), places.size());
  return {std::from_range, std::views::iota(size_t{0}, places.size())};
}

TensorMap values_on(engines::Engine& engine, const Model& model, const std::vector<std::string>& names,
                    const TensorMap& feeds) {
  const Model showing = with_outputs(model, names);
  TensorMap values = feeds;
  const std::vector<Tensor> results = engine.load(showing)->run(feeds);
  for (const auto [value, tensor] : std::views::zip(showing.graph->outputs, results)) values[value->name] = tensor;
  return values;
}

}  // namespace assay::evaluate
