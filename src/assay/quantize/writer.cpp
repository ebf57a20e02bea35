#include "assay/quantize/writer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "assay/base/parallel.h"
#include "assay/quantize/editor.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::quantize {
namespace {

// x86 without VNNI adds two products of uint8 and int8 in 16 bits, and 2 · 255 · 64 just fits.
constexpr double kSevenBits = 64;
constexpr double kSmallestScale = 1e-12;

struct QuantGrid {
  float scale;
  double zero;
};

// The scale is rounded down, so that an engine sees that a clamp before it is needless.
QuantGrid grid_for(Range range, bool is_symmetric) {
  const double width = is_symmetric ? std::max(-range.low, range.high) / 127 : (range.high - range.low) / 255;
  const float scale =
      width > 0 ? std::nextafter(static_cast<float>(std::max(width, kSmallestScale)), 0.0F) : 1.0F / 256;
  return {scale, is_symmetric ? 0 : std::clamp(std::round(-range.low / scale), 0.0, 255.0)};
}

Attribute to_float() { return {"to", int64_t{std::to_underlying(DType::kFloat32)}}; }

}  // namespace

class Writer::ModelBuilder {
 public:
  explicit ModelBuilder(Writer& writer)
      : scheme_(writer.scheme_), weights_(writer.weights_), graph_(*writer.model_.graph), editor_(writer.model_) {}

  Model write(Layers layers, std::span<const Layer* const> spared) {
    if (scheme_.mode == Mode::kInt4Weights) {
      layers.append_range(spared);
      spared_.insert_range(spared | std::views::transform(&Layer::weight));
    }
    std::vector<std::pair<const Layer*, Weights*>> missing;
    for (const Layer* layer : layers) {
      if (const auto [entry, is_new] = weights_.try_emplace(key_of(*layer)); is_new)
        missing.emplace_back(layer, &entry->second);
    }
    parallel_for(std::ssize(missing), 1,
                 [&](int64_t i, int64_t /*end*/) { *missing[i].second = weights_for(*missing[i].first); });
    if (scheme_.mode == Mode::kStatic) add_pairs(place(graph_, layers, scheme_.target, scheme_.excluded));
    for (const Layer* layer : layers) {
      const Weights& weights = weights_.at(key_of(*layer));
      editor_.move_to(layer->output());
      if (weights.is_packed) {
        write_packed(*layer, weights);
      } else if (layer->is_table()) {
        write_table(*layer, weights);
      } else if (scheme_.mode == Mode::kDynamic) {
        write_dynamic(*layer, weights);
      } else if (weights.blocks) {
        write_blocked(*layer, weights);
      } else {
        write_dequantized(*layer, weights);
      }
    }
    for (const Layer* layer : layers) serve_float_readers(*layer, layers);
    return editor_.finish();
  }

 private:
  [[nodiscard]] QuantGrid grid_of(const Value* value) const {
    return grid_for(scheme_.ranges.at(range_source(value)->name), scheme_.target.is_symmetric);
  }

  [[nodiscard]] std::pair<const Node*, bool> key_of(const Layer& layer) const {
    return {layer.node, spared_.contains(layer.weight)};
  }

  [[nodiscard]] Weights weights_for(const Layer& layer) const {
    constexpr BlockRule kEightBits{.block = 128, .bits = 8};
    const bool packs = scheme_.target.has_packed_blocks;
    const bool has_4_bits = scheme_.mode == Mode::kInt4Weights && !spared_.contains(layer.weight);
    const bool has_8_bits =
        scheme_.mode == Mode::kInt4Weights || (scheme_.mode == Mode::kInt8Weights && scheme_.is_for_language);
    const WeightRule plain = rule_for(layer);
    const std::optional<BlockRule> rule = rule_fitting(layer, has_4_bits ? scheme_.rule_of_4_bits() : kEightBits);
    if (!rule || !(packs ? has_8_bits : has_4_bits && layer.is_product())) return quantize_weights(layer, plain);
    const auto found = scheme_.rounded.find(layer.weight);
    if (has_4_bits && found != scheme_.rounded.end()) return weights_from(layer, found->second, packs, plain.means);
    return weights_from(layer, round_to_blocks(layer, *rule), packs, plain.means);
  }

  [[nodiscard]] WeightRule rule_for(const Layer& layer) const {
    WeightRule rule;
    if (layer.is_table()) {
      // A table that a product reads too is stored once, so it has that product's levels.
      const bool is_tied =
          std::ranges::any_of(layer.weight->uses(), [](const Use& use) { return !use.node->is("Gather"); });
      if (is_tied && scheme_.has_seven_bits) rule.levels = kSevenBits;
      return rule;
    }
    if (scheme_.has_seven_bits && !layer.is_depthwise()) rule.levels = kSevenBits;
    if (scheme_.mode == Mode::kStatic && layer.bias_node == layer.node) rule.input_scale = grid_of(layer.input).scale;
    if (const auto found = scheme_.means.find(layer.node->label); found != scheme_.means.end())
      rule.means = found->second;
    return rule;
  }

  // A QuantizeLinear or DequantizeLinear on the grid of a tensor, in the graph of `output`. The scale and zero point
  // lie in that graph too: with outer ones, ONNX Runtime 1.30 fuses a Conv and its Relu twice, and cannot load the
  // model.
  Value* add_on_grid(const std::string& op_type, const Value* tensor, Value* input, Value* output) {
    auto& [scale, zero] = grids_[{range_source(tensor), &output->graph()}];
    if (scale == nullptr) {
      const QuantGrid grid = grid_of(tensor);
      scale = editor_.local_weight(tensor->name + "_scale", scalar_of(DType::kFloat32, grid.scale));
      zero = editor_.local_weight(tensor->name + "_zero",
                                  scalar_of(scheme_.target.is_symmetric ? DType::kInt8 : DType::kUint8, grid.zero));
    }
    return editor_.add(op_type, {input, scale, zero}, output);
  }

  void add_pairs(const Placement& placement) {
    for (const Value* tensor : placement.tensors) {
      editor_.move_to(*tensor);
      Value* own = editor_.value(tensor);
      const bool replaces = placement.integer_results.contains(tensor);
      Value* floats = replaces ? editor_.fresh(tensor->name + "_float") : own;
      if (replaces) Graph::set_output(editor_.node(*tensor->producer()), 0, floats);
      Value* integers = add_on_grid("QuantizeLinear", tensor, floats, editor_.fresh(tensor->name + "_quantized"));
      // An engine fuses a DequantizeLinear only with nodes of its own graph, so each graph that reads it gets one.
      std::map<const Graph*, Value*> dequantized;
      if (replaces) dequantized[&tensor->graph()] = add_on_grid("DequantizeLinear", tensor, integers, own);
      for (const Use& use : tensor->uses()) {
        if (!placement.readers.contains(use.node)) continue;
        editor_.move_to(*use.node->outputs()[0]);
        Value*& after = dequantized[&use.node->outputs()[0]->graph()];
        if (after == nullptr)
          after = add_on_grid("DequantizeLinear", tensor, integers, editor_.fresh(tensor->name + "_dequantized"));
        Graph::set_input(editor_.node(*use.node), use.index, after);
      }
    }
  }

  Value* stored(const Layer& layer, const std::string& name, const Tensor& tensor) {
    return layer.shares_weight() ? editor_.weight(name, tensor) : editor_.local_weight(name, tensor);
  }

  // A weight that other nodes read too is stored as they need it. The engine transposes it when it loads the model. One
  // that moves no integers gets a copy.
  Value* integers_of_layer(const Layer& layer, const Weights& weights, bool transposes) {
    const std::string name = layer.weight->name + "_quantized";
    if (!transposes) return stored(layer, name, weights.integers);
    if (layer.shares_weight() && scheme_.target.looks_up_integers)
      return editor_.add("Transpose", {editor_.weight(name, weights.integers)}, editor_.fresh(name + "_transposed"));
    return stored(layer, layer.shares_weight() ? name + "_transposed" : name, transpose(weights.integers, Dims{1, 0}));
  }

  Value* dequantized(const Layer& layer, const std::string& name, Value* integers, const Tensor& scales,
                     std::vector<Attribute> attributes) {
    std::vector inputs{integers, stored(layer, name + "_scale", scales)};
    if (!integers->is_weight() || integers->weight.tensor.dtype() == DType::kInt8)
      inputs.push_back(stored(layer, name + "_zero", Tensor::zeros(DType::kInt8, scales.dims())));
    return editor_.add("DequantizeLinear", inputs, editor_.fresh(name + "_dequantized"), std::move(attributes));
  }

  // ONNX Runtime cannot load a subgraph whose float MatMul reads a DequantizeLinear of an outer weight. So a shared
  // weight is dequantised in the main graph, unless the product runs on integers.
  Value* dequantized_weight(const Layer& layer, const Weights& weights, bool transposes,
                            std::vector<Attribute> attributes) {
    if (layer.shares_weight() && scheme_.mode != Mode::kStatic) editor_.move_to(*graph_.outputs.at(0));
    Value* floats = dequantized(layer, layer.weight->name, integers_of_layer(layer, weights, transposes),
                                weights.scales, std::move(attributes));
    editor_.move_to(layer.output());
    return floats;
  }

  static std::string bias_name(const Layer& layer) {
    return layer.bias() != nullptr ? layer.bias()->name : layer.node->label + "_bias";
  }

  Value* float_bias(const Layer& layer, const Weights& weights) {
    return editor_.weight(bias_name(layer) + "_corrected", tensor_from(weights.bias, {layer.outputs()}));
  }

  void set_bias(const Layer& layer, Value* bias) {
    Graph::set_input(editor_.node(*layer.bias_node), layer.bias_index, bias);
  }

  void write_dequantized(const Layer& layer, const Weights& weights) {
    const int64_t axis = layer.reads_transposed ? 1 : layer.axis;
    Graph::set_input(editor_.node(*layer.node), 1,
                     dequantized_weight(layer, weights, layer.reads_transposed, {{"axis", axis}}));
    if (weights.bias.empty()) return;
    if (scheme_.mode != Mode::kStatic || !scheme_.target.has_integer_results || layer.bias_node != layer.node)
      return set_bias(layer, float_bias(layer, weights));
    std::vector<float> scales;
    std::vector<double> integers;
    for (const auto [bias, scale] : std::views::zip(weights.bias, numbers_of(weights.scales))) {
      scales.push_back(static_cast<float>(scale) * grid_of(layer.input).scale);
      integers.push_back(std::clamp(std::round(double{bias} / scales.back()), -0x1p30, 0x1p30));
    }
    const Dims dims{layer.outputs()};
    set_bias(layer,
             dequantized(layer, bias_name(layer),
                         stored(layer, bias_name(layer) + "_quantized", tensor_of(DType::kInt32, dims, integers)),
                         tensor_from(scales, dims), {{"axis", int64_t{0}}}));
  }

  // `multiply` adds the nodes that compute the product into the given value. The bias follows in a separate Add.
  void write_product(const Layer& layer, const Weights& weights, const std::function<void(Value*)>& multiply) {
    Value* output = editor_.value(layer.node->outputs()[0]);
    const bool adds = layer.bias_node == layer.node && !weights.bias.empty();
    Value* product = adds ? editor_.fresh(output->name + "_product") : output;
    multiply(product);
    if (adds) editor_.add("Add", {product, float_bias(layer, weights)}, output);
    if (!adds && !weights.bias.empty()) set_bias(layer, float_bias(layer, weights));
  }

  void write_blocked(const Layer& layer, const Weights& weights) {
    Value* matrix = dequantized_weight(
        layer, weights, false, {{"axis", int64_t{0}}, {"block_size", weights.blocks.value_or(BlockRule()).block}});
    write_product(layer, weights, [&](Value* product) {
      editor_.replace(*layer.node, "MatMul", {editor_.value(layer.input), matrix}, product);
    });
  }

  // A table and the product that is tied to it read the same tensors. The scales stay in float32, since
  // ONNX Runtime's MatMulNBits gives zeros if they come from a Cast that it has not folded.
  void write_packed(const Layer& layer, const Weights& weights) {
    constexpr int64_t kQuantizedInputs = 4;
    const auto [block, bits, has_signed_scales] = weights.blocks.value_or(BlockRule());
    const std::string& name = layer.weight->name;
    Value* steps = editor_.weight(name + "_quantized", weights.integers);
    Value* scales = editor_.weight(name + "_scale", weights.scales);
    const auto replace = [&](const char* op_type, const std::vector<Value*>& inputs, Value* output,
                             std::vector<Attribute> attributes) {
      Node& node = *editor_.replace(*layer.node, op_type, inputs, output)->mutable_producer();
      node.domain = editor_.imported("com.microsoft");
      node.attributes = std::move(attributes);
      node.attributes.append_range(std::array<Attribute, 2>{{{"bits", bits}, {"block_size", block}}});
    };
    if (layer.is_table()) {
      Value* rows =
          editor_.add("Reshape", {steps, editor_.integers({layer.outputs(), -1})}, editor_.fresh(name + "_rows"));
      return replace("GatherBlockQuantized", {rows, editor_.value(layer.node->inputs()[1]), scales},
                     editor_.value(&layer.output()), {{"gather_axis", int64_t{0}}, {"quantize_axis", int64_t{1}}});
    }
    write_product(layer, weights, [&](Value* product) {
      replace("MatMulNBits", {editor_.value(layer.input), steps, scales}, product,
              {{"K", layer.inputs()},
               {"N", layer.outputs()},
               {"accuracy_level", scheme_.is_for_language ? kQuantizedInputs : 0}});
    });
  }

  // Writes the pattern that ONNX Runtime fuses into one kernel.
  void write_dynamic(const Layer& layer, const Weights& weights) {
    std::vector<Value*>& x = dynamic_[{layer.input, &layer.output().graph()}];
    if (x.empty()) {
      for (const char* ending : {"_quantized", "_scale", "_zero"})
        x.push_back(editor_.fresh(layer.input->name + ending));
      Node& node = *editor_.add("DynamicQuantizeLinear", {editor_.value(layer.input)}, x[0])->mutable_producer();
      for (const size_t i : {1, 2}) Graph::set_output(node, i, x[i]);
    }
    const std::string& name = layer.weight->name;
    Value* matrix = integers_of_layer(layer, weights, layer.axis == 0);
    Value* zeros = editor_.weight(name + "_zero", Tensor::zeros(DType::kInt8, weights.scales.dims()));
    write_product(layer, weights, [&](Value* product) {
      Value* sums = editor_.replace(*layer.node, "MatMulInteger", {x[0], matrix, x[2], zeros},
                                    editor_.fresh(product->name + "_sums"));
      Value* scale = editor_.add("Mul", {x[1], editor_.weight(name + "_scale", weights.scales)},
                                 editor_.fresh(product->name + "_scale"));
      editor_.add("Mul", {editor_.add("Cast", {sums}, editor_.fresh(sums->name + "_float"), {to_float()}), scale},
                  product);
    });
  }

  // Nodes that stay in float get a shared matrix back from its integers, so that the file need not hold it twice. An
  // engine folds those steps when it loads the model. A node that the user excluded keeps the original.
  void serve_float_readers(const Layer& layer, std::span<const Layer* const> layers) {
    const Weights& weights = weights_.at(key_of(layer));
    if (!layer.shares_weight() || !scheme_.target.looks_up_integers || layer.dims().size() != 2 ||
        weights.scales.rank() != 1 || !served_.insert(layer.weight).second)
      return;
    const auto is_excluded = [&](const Use& use) { return scheme_.excluded.contains(use.node); };
    Value* floats = nullptr;
    for (const Use& use : layer.weight->uses()) {
      const bool is_layer = std::ranges::contains(layers, use.node, &Layer::node);
      if (is_layer || is_excluded(use) ||
          (use.node->is("Transpose") && std::ranges::any_of(use.node->outputs()[0]->uses(), is_excluded)))
        continue;
      if (floats == nullptr) {
        const std::string& name = layer.weight->name;
        editor_.move_to(*graph_.outputs.at(0));
        Value* steps = editor_.add("Cast", {editor_.weight(name + "_quantized", weights.integers)},
                                   editor_.fresh(name + "_steps"), {to_float()});
        const Dims dims = layer.axis == 0 ? Dims{layer.outputs(), 1} : Dims{layer.outputs()};
        floats = editor_.add("Mul", {steps, editor_.weight(name + "_scale", weights.scales.reshaped(dims))},
                             editor_.fresh(name + "_restored"));
      }
      Graph::set_input(editor_.node(*use.node), use.index, floats);
    }
  }

  // Only the rows that are looked up become floats, each with a scale of its own.
  void write_table(const Layer& layer, const Weights& weights) {
    Node& node = editor_.node(*layer.node);
    Value* output = node.outputs()[0];
    Graph::set_input(node, 0, editor_.weight(layer.weight->name + "_quantized", weights.integers));
    Graph::set_output(node, 0, editor_.fresh(output->name + "_quantized"));
    Value* rows = editor_.add("Cast", {node.outputs()[0]}, editor_.fresh(output->name + "_float"), {to_float()});
    Value* all = editor_.weight(layer.weight->name + "_scale", weights.scales.reshaped({layer.outputs(), 1}));
    editor_.add("Mul", {rows, editor_.add("Gather", {all, node.inputs()[1]}, editor_.fresh(output->name + "_scale"))},
                output);
  }

  const Scheme& scheme_;
  std::map<std::pair<const Node*, bool>, Weights>& weights_;
  std::set<const Value*> spared_;  // the weights that get 8 bits in place of 4
  Graph& graph_;
  Editor editor_;
  std::set<const Value*> served_;  // the weights that serve_float_readers() has seen
  std::map<std::pair<const Value*, const Graph*>, std::vector<Value*>> dynamic_;
  std::map<std::pair<const Value*, const Graph*>, std::pair<Value*, Value*>> grids_;  // scales and zero points
};

Model Writer::write(std::span<const Layer* const> layers, std::span<const Layer* const> spared) {
  return ModelBuilder(*this).write({std::from_range, layers}, spared);
}

}  // namespace assay::quantize
