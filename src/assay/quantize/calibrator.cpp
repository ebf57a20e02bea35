#include "assay/quantize/calibrator.h"

#include <ranges>

#include "assay/base/files.h"
#include "assay/base/parallel.h"
#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/interp/inference.h"
#include "assay/ir/functions.h"
#include "assay/quantize/equalize.h"

namespace assay::quantize {
namespace {

constexpr int64_t kFewSamples = 100;
// A range is unsettled if it moved by more than this share. More than this share of unsettled ranges gives a warning.
constexpr double kDriftLimit = 0.1;

}  // namespace

Calibrator::Calibrator(const Options& options, const Model& source, const Examples& examples, Report& report)
    : options_(options),
      source_(source),
      examples_(examples),
      report_(report),
      table_(Table::open(options.table, source)) {}

// Calibration prefers the default engine, which runs the statistics nodes at any shape without compiling again.
void Calibrator::observe(const std::function<void(engines::Engine&)>& work) {
  const Stopwatch stopwatch;
  const std::string& usual = engines::default_engine().name;
  const bool is_own = report_.engine.name == usual || options_.engine.contains("extension=");
  work(*engines::open(engines::Spec::parse(is_own ? report_.spec : usual), options_.limits));
  report_.calibration_seconds += stopwatch.seconds();
}

void Calibrator::calibrate(Model& model, std::vector<Layer>& layers) {
  const bool equalizes = report_.quantizes_inputs() && !options_.skips_equalizing;
  const auto size = [&] { return table_.channels.size() + table_.tensors.size(); };
  if (report_.mode == Mode::kStatic && equalizes != table_.gains.has_value()) table_.tensors.clear();
  if (report_.mode == Mode::kStatic && !equalizes) table_.gains.reset();
  const size_t known = size();
  if (equalizes || !options_.skips_bias_correction)
    observe([&](engines::Engine& engine) { observe_channels(engine, model, layers, examples_, table_.channels); });
  if (equalizes) {
    gains_ = table_.gains ? *table_.gains : choose_gains(layers, table_.channels);
    if (table_.tensors.empty()) table_.gains = gains_;
    model = equalized(model, layers, gains_);
    layers = find_layers(model);
    report_.equalized.assign_range(gains_ | std::views::keys);
  }
  if (report_.mode == Mode::kStatic) {
    const Layers all(std::from_range, layers | std::views::transform([](const Layer& layer) { return &layer; }));
    std::vector<const Value*> tensors;
    // Measure the tensors that any target would quantise, so that one table serves them all.
    for (const engines::EngineDescriptor& engine : engines::descriptors()) {
      if (!engine.quantization) continue;
      tensors.append_range(place(*model.graph, all, *engine.quantization, {}).tensors |
                           std::views::transform(range_source));
    }
    observe([&](engines::Engine& engine) { observe_tensors(engine, model, tensors, examples_, table_.tensors); });
  }
  report_.is_table_reused = known > 0 && size() == known;
  if (!report_.is_table_reused) {
    if (table_.samples == 0 || !table_.sample_hashes.empty())
      table_.sample_hashes.insert_range(examples_.all | std::views::transform(&Example::hash));
    table_.samples = examples_.rows();
  }
  report_.calibration_samples = table_.samples;
  if (!options_.table.empty() && !report_.is_table_reused) table_.save(options_.table);
  if (report_.mode == Mode::kStatic) warn_of_ranges();
}

void Calibrator::warn_of_ranges() {
  if (table_.samples < kFewSamples) {
    report_.findings.push_back({.rule = Rule::kFewSamples,
                                .severity = Severity::kWarning,
                                .message = text("the ranges rest on {}", counted(table_.samples, "sample")),
                                .help = "500 to 1,000 are usual, and as many again to measure on"});
  }
  std::vector<std::string> moving;
  for (const auto& [name, histogram] : table_.tensors) {
    if (histogram.drift > kDriftLimit) moving.push_back(name);
  }
  if (static_cast<double>(moving.size()) <= kDriftLimit * static_cast<double>(table_.tensors.size())) return;
  report_.findings.push_back({.rule = Rule::kUnsettledRanges,
                              .severity = Severity::kWarning,
                              .message = text("the second half of the samples moved {} of {} ranges by over 10%: {}",
                                              moving.size(), table_.tensors.size(), abridge(moving, 3)),
                              .help = "calibrate on more samples, and look for some that are unlike the rest"});
}

void Calibrator::write_cache(const Settings& settings) {
  if (!settings.cache) return;
  const Model flat = inline_functions(source_);
  const interp::Inference types(flat, interp::types_of(examples_.all[0].feeds()));
  std::vector<const Value*> tensors;
  for (const auto& value : flat.graph->values()) {
    const Type& type = types.type_of(*value);
    if (type.is_tensor() && type.dtype == DType::kFloat32 && value->constant() == nullptr)
      tensors.push_back(value.get());
  }
  observe([&](engines::Engine& engine) { observe_tensors(engine, flat, tensors, examples_, table_.originals); });
  if (!options_.table.empty()) table_.save(options_.table);
  std::vector<std::pair<std::string, double>> peaks;
  for (const auto& [name, histogram] : table_.originals) {
    const Range range = histogram.range(settings.method.value_or(Method::kEntropy), true, options_.percentile);
    if (histogram.is_finite()) peaks.emplace_back(name, std::max(-range.low, range.high));
  }
  write_file(options_.tensorrt_cache, settings.cache->write(peaks, settings.cache_version));
}

void Calibrator::fill(Scheme& scheme, Method method, std::span<const Layer> layers) const {
  std::vector<std::pair<const Histogram*, Range*>> ranges;
  for (const auto& [name, histogram] : table_.tensors) ranges.emplace_back(&histogram, &scheme.ranges[name]);
  parallel_for(std::ssize(ranges), 1, [&](int64_t i, int64_t /*end*/) {
    *ranges[i].second = ranges[i].first->range(method, scheme.target.is_symmetric, options_.percentile);
  });
  for (const Layer& layer : layers) {
    const auto channels = table_.channels.find(layer.node->label);
    // In a transposed convolution each output uses only part of the kernel, so no one bias corrects them all.
    if (options_.skips_bias_correction || channels == table_.channels.end() || layer.node->is("ConvTranspose"))
      continue;
    std::vector<double>& means = scheme.means[layer.node->label] = channels->second.mean;
    if (const auto gains = gains_.find(layer.node->label); gains != gains_.end()) {
      for (auto [mean, gain] : std::views::zip(means, gains->second)) mean *= gain;
    }
  }
}

}  // namespace assay::quantize
