#include "assay/quantize/moments.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/ir/copier.h"
#include "assay/ir/unused.h"
#include "assay/kernels/product.h"
#include "assay/tensor/rearrange.h"

namespace assay::quantize {
namespace {

// The moments of so many bytes are gathered in one pass over the examples.
constexpr int64_t kBytesOfPass = int64_t{1} << 30;
// Rows wait until there are so many, since a product of few is slow.
constexpr int64_t kRowsOfProduct = 256;
constexpr int64_t kMostRows = 16384;

// Σ x·xᵀ over the rows of one tensor.
struct MomentSum {
  int64_t width = 0, rows = 0;
  std::vector<float> sums;
  std::vector<Tensor> waiting;
  int64_t rows_waiting = 0;

  void add(const Tensor& values) {
    if (values.size() == 0 || rows >= kMostRows) return;
    rows += waiting.emplace_back(values.clone().reshaped({values.size() / width, width})).dims()[0];
    rows_waiting += waiting.back().dims()[0];
    if (rows_waiting >= kRowsOfProduct) flush();
  }

  void flush() {
    if (waiting.empty()) return;
    const kernels::BlockReader reader = kernels::matrix_reader(concatenate(waiting, 0), {0}, width);
    Tensor product = Tensor::uninitialized(DType::kFloat64, {width, width});
    kernels::multiply({.rows = width,
                       .cols = width,
                       .depth = rows_waiting,
                       .a = {.values = reader, .is_transposed = true},
                       .b = {reader}},
                      {}, product.mutable_data<double>(), nullptr);
    sums.resize(width * width);
    std::ranges::transform(sums, std::span(product.data<double>(), sums.size()), sums.begin(),
                           [](float sum, double more) { return sum + static_cast<float>(more); });
    waiting.clear();
    rows_waiting = 0;
  }
};

void gather(engines::Engine& engine, const Model& model, const Examples& examples,
            std::map<std::string, MomentSum>& moments) {
  Model showing = with_outputs(model, {std::from_range, moments | std::views::keys});
  std::erase_if(showing.graph->outputs,
                [&](const Value* output) { return !moments.contains(output->name) || output->producer() == nullptr; });
  remove_dead_nodes(*showing.graph);
  remove_unused_weights(*showing.graph, true);
  const auto session = showing.graph->outputs.empty() ? nullptr : engine.load(showing);
  Progress progress("measuring the layers' inputs", std::ssize(examples.all));
  for (const Example& example : examples.all) {
    TensorMap values = example.feeds();
    for (const auto& [output, tensor] :
         std::views::zip(showing.graph->outputs, session ? session->run(values) : std::vector<Tensor>()))
      values[output->name] = tensor;
    for (auto& [name, sum] : moments) sum.add(values[name]);
    if (std::ranges::all_of(moments | std::views::values, [](const MomentSum& sum) { return sum.rows >= kMostRows; }))
      break;
    progress.advance();
  }
  std::ranges::for_each(moments | std::views::values, &MomentSum::flush);
}

}  // namespace

std::map<const Value*, Blocks> round_by_activations(engines::Engine& engine, const Model& model, const Layers& layers,
                                                    const Examples& examples, const BlockRule& rule) {
  Layers left = layers;
  // Of several products with one weight, none could speak for the others.
  std::erase_if(left, [&](const Layer* layer) {
    const auto is_twin = [&](const Layer* other) {
      return other != layer && other->is_product() && other->weight == layer->weight;
    };
    return !layer->is_product() || !rule_fitting(*layer, rule) || &layer->output().graph() != model.graph.get() ||
           std::ranges::any_of(layers, is_twin);
  });
  std::map<const Value*, Blocks> rounded;
  for (std::span rest(left); !rest.empty();) {
    std::map<std::string, MomentSum> moments;
    size_t count = 0;
    for (int64_t bytes = 0; count < rest.size() && bytes < kBytesOfPass; ++count) {
      const int64_t width = rest[count]->inputs();
      if (moments.try_emplace(rest[count]->input->name, width).second) bytes += width * width * 4;
    }
    gather(engine, model, examples, moments);
    Progress progress("rounding the weights", static_cast<int64_t>(count));
    for (const Layer* layer : rest.first(count)) {
      rounded[layer->weight] =
          round_to_blocks(*layer, rule_fitting(*layer, rule).value_or(rule), moments.at(layer->input->name).sums);
      progress.advance();
    }
    rest = rest.subspan(count);
  }
  return rounded;
}

}  // namespace assay::quantize
