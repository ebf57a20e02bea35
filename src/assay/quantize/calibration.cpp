#include "assay/quantize/calibration.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/interp/inference.h"
#include "assay/quantize/editor.h"
#include "assay/quantize/inner_statistics.h"
#include "assay/tensor/elements.h"

namespace assay::quantize {
namespace {

constexpr size_t kChannelSamples = 64;
constexpr int64_t kCountedValues = 1 << 14;  // of one tensor in one run

// The sampling stride is coprime with the tensor's size, so that the samples do not line up along one axis.
int64_t stride_for(const Type& type) {
  const Dims dims = type.dims().value_or(Dims{});
  const int64_t size = count_of(dims, 0, std::ssize(dims));
  int64_t stride = std::max<int64_t>(1, size / kCountedValues);
  while (std::gcd(stride, size) > 1) ++stride;
  return stride;
}

double width_of(const Histogram& histogram) {
  const Range range = histogram.range(Method::kPercentile, false);
  return range.high - range.low;
}

void show(Editor& editor, Value* value, DType dtype = DType::kFloat32) {
  value->type = Type::tensor(dtype);
  editor.graph().outputs.push_back(value);
}

}  // namespace

void observe_channels(engines::Engine& engine, const Model& model, std::span<const Layer> layers,
                      const Examples& examples, ChannelsOf& channels) {
  Editor editor(model);
  editor.graph().outputs.clear();
  std::vector<Channels*> wanted;
  Layers inner;
  for (const Layer& layer : layers) {
    if (layer.is_table() || std::ssize(channels[layer.node->label].peak) == layer.inputs()) continue;
    if (&layer.input->graph() != model.graph.get()) {
      inner.push_back(&layer);
      continue;
    }
    const std::vector<double> zeros(layer.inputs());
    wanted.push_back(&(channels[layer.node->label] = {zeros, zeros, zeros}));
    Value* shape = editor.integers(layer.is_product() ? Dims{-1, layer.inputs()} : Dims{0, layer.inputs(), -1});
    Value* x = editor.add("Reshape", {editor.value(layer.input), shape}, editor.fresh("channels"));
    const Dims axes = layer.is_product() ? Dims{0} : Dims{0, 2};
    Value* square = editor.add("Mul", {x, x}, editor.fresh("square"));
    for (const auto& [op, of] : {std::pair("ReduceMax", square), {"ReduceMean", x}, {"ReduceMean", square}})
      show(editor, editor.reduce(op, of, axes));
  }
  observe_inner_channels(model, inner, examples, channels);
  if (wanted.empty()) return;

  const auto session = engine.load(editor.finish());
  const size_t count = std::min(kChannelSamples, examples.all.size());
  Progress progress("measuring channels", static_cast<int64_t>(count));
  for (const Example& example : examples.all | std::views::take(count)) {
    const std::vector<Tensor> outputs = within(example.name, [&] { return session->run(example.feeds()); });
    for (const auto& [own, three] : std::views::zip(wanted, outputs | std::views::chunk(3))) {
      for (auto [peak, now] : std::views::zip(own->peak, numbers_of(three[0]))) peak = std::max(peak, std::sqrt(now));
      for (auto [mean, now] : std::views::zip(own->mean, numbers_of(three[1])))
        mean += now / static_cast<double>(count);
      for (auto [square, now] : std::views::zip(own->square, numbers_of(three[2])))
        square += now / static_cast<double>(count);
    }
    progress.advance();
  }
  for (Channels* own : wanted) {
    if (!std::isfinite(std::ranges::fold_left(own->square, 0.0, std::plus{}))) *own = {};
  }
}

void observe_tensors(engines::Engine& engine, const Model& model, std::span<const Value* const> tensors,
                     const Examples& examples, Histograms& histograms) {
  const interp::Inference types(model, interp::types_of(examples.all.at(0).feeds()));
  Editor editor(model);
  editor.graph().outputs.clear();
  // The minimum and maximum are exact. The histogram of a large tensor counts every stride-th value, from an offset
  // that changes with each run.
  Value* turn = editor.graph().inputs.emplace_back(editor.fresh("turn"));
  turn->type = Type::tensor(DType::kInt64, Shape{1});
  std::vector<Histogram*> wanted;
  // Two subgraphs may use one name. They then share a range.
  std::vector<const Value*> inner;
  std::ranges::copy_if(tensors, std::back_inserter(inner), [&](const Value* tensor) {
    return &tensor->graph() != model.graph.get() && !histograms.contains(tensor->name);
  });
  observe_inner_tensors(model, inner, examples, histograms);
  for (const Value* tensor : tensors) {
    if (&tensor->graph() != model.graph.get()) continue;
    const auto [place, is_new] = histograms.try_emplace(tensor->name);
    if (!is_new) continue;
    wanted.push_back(&place->second);
    Value* flat = editor.add("Reshape", {editor.value(tensor), editor.integers({-1})}, editor.fresh("flat"));
    Value* stride = editor.integers({stride_for(types.type_of(*tensor))});
    Value* start = editor.add("Mod", {turn, stride}, editor.fresh("start"));
    show(editor, editor.add("Slice", {flat, start, editor.integers({INT64_MAX}), editor.integers({0}), stride},
                            editor.fresh("counted")));
    for (const char* op : {"ReduceMin", "ReduceMax"}) show(editor, editor.reduce(op, flat));
  }
  if (wanted.empty()) return;
  const std::string turn_name = turn->name;
  const auto session = engine.load(editor.finish());
  Progress progress("calibrating", std::ssize(examples.all));
  std::vector<double> halfway(wanted.size());
  for (const auto& [index, example] : std::views::enumerate(examples.all)) {
    if (index == std::ssize(examples.all) / 2)
      std::ranges::transform(wanted, halfway.begin(), [](const Histogram* each) { return width_of(*each); });
    TensorMap feeds = example.feeds();
    feeds[turn_name] = tensor_of(DType::kInt64, {1}, Dims{index});
    const std::vector<Tensor> outputs = within(example.name, [&] { return session->run(feeds); });
    for (const auto& [own, three] : std::views::zip(wanted, outputs | std::views::chunk(3))) {
      const Tensor counted = convert(three[0], DType::kFloat32);
      if (counted.size() == 0) continue;
      own->add({counted.data<float>(), static_cast<size_t>(counted.size())});
      for (const Tensor& end : {three[1], three[2]}) own->widen(number_at(end, 0));
    }
    progress.advance();
  }
  for (const auto& [own, before] : std::views::zip(wanted, halfway)) {
    if (const double now = width_of(*own); own->is_finite() && now > 0) own->drift = std::abs(now - before) / now;
  }
}

}  // namespace assay::quantize
