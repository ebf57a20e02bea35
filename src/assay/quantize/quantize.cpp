#include "assay/quantize/quantize.h"

#include <algorithm>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/parallel.h"
#include "assay/base/progress.h"
#include "assay/bench/machine.h"
#include "assay/convert/opset.h"
#include "assay/engines/catalogue.h"
#include "assay/io/model_file.h"
#include "assay/ir/functions.h"
#include "assay/quantize/equalize.h"
#include "assay/quantize/search.h"
#include "assay/quantize/settings.h"
#include "assay/quantize/table.h"
#include "assay/rewrite/optimize.h"

namespace assay::quantize {
namespace {

constexpr int64_t kFewSamples = 100;
constexpr double kSettled = 0.1;  // a share of a range, and of the tensors
// How much arithmetic may go into comparing the methods, and into ranking the nodes.
constexpr double kWorkForMethods = 1e12, kWorkForRanking = 2e12;

// Optimised, in an opset with a scale for each channel, or for each block.
Model prepared(const Model& source, const Options& options, bool needs_blocks) {
  for (const Node* node : all_nodes(*inline_functions(source).graph)) {
    if (node->op_type.contains("uantizeLinear") || node->op_type.starts_with("QLinear"))
      throw Error(Cause::kBadInput, text("{} is quantised already: it has a {}", options.model.string(), node->op_type),
                  "give the float model");
  }
  const int64_t opset = std::max<int64_t>(opset_version(source.opsets, ""), needs_blocks ? 21 : 13);
  rewrite::Result result;
  const std::optional<Model> raised = conversion::with_opset(source, opset, {}, result);
  if (!raised) throw Error(Cause::kUnsupported, result.findings.at(0).message, "export it in that opset");
  rewrite::Workshop shop(*raised, {});
  const std::vector<std::string> targets(options.target.starts_with("tensorrt") ? 1 : 0, options.target);
  apply_rules(shop, rewrite::rules_named({}), {}, rewrite::allowed_by(opset, targets));
  shop.tidy();
  return shop.model;
}

class Quantizer {
 public:
  explicit Quantizer(const Options& options)
      : options_(options),
        settings_(options),
        report_{.model = options.model, .target = std::string(settings_.target.name)} {}

  Report run() {
    const Stopwatch stopwatch;
    const bool is_int4 = settings_.mode == Mode::kInt4Weights;
    const Path output = options_.output.empty()
                            ? Path(options_.model.stem().string() + (is_int4 ? ".int4.onnx" : ".int8.onnx"))
                            : options_.output;
    source_ = io::load_in_order(options_.model, &report_.findings);
    if (std::error_code ignored; std::filesystem::equivalent(output, options_.model, ignored))
      throw Error(Cause::kBadInput, "the quantised model would replace the float one", "give -o another path");
    for (const Path& path : {output, options_.table, options_.tensorrt_cache}) {
      if (!path.empty()) require_writable(path);
    }
    table_ = Table::open(options_.table, source_);
    model_ = within(options_.model.string(), [&] { return prepared(source_, options_, is_int4); });
    layers_ = find_layers(model_, &report_.kept);
    excluded_in(model_, source_, options_.excluded);
    data_ = find_data(source_, options_.data, report_.findings);
    choose_mode();
    start_engine();

    // The judges hold the model as it was given, so they also answer for the steps before rounding.
    Judge held_out(*engine_, source_, data_.holdout);
    Judge calibrated(*engine_, source_, data_.calibration);
    report_.metric = held_out.choose_metric(settings_.metric, report_.findings);
    report_.budget = budget_for(report_.metric, options_.max_drop);
    calibrate();
    const Layers all = able_layers();
    Writer writer = best_writer(all, calibrated);
    write_cache();

    Choice choice{all, {}, report_.plain = held_out.accuracy_of(writer.write(all))};
    if (options_.ranks || !passes(choice.accuracy, report_.budget)) {
      const std::vector<Sensitivity> ranked =
          rank(all, writer, calibrated, samples_for(kWorkForRanking / static_cast<double>(all.size())));
      for (const auto& [layer, distortion] : ranked)
        report_.sensitive.push_back({layer->node->label, layer->node->op_type, distortion});
      if (!passes(choice.accuracy, report_.budget))
        choice = fewest_in_float(choice, ranked, writer, held_out, report_.budget);
    }
    conclude(choice);
    if (report_.meets_budget()) deliver(writer.write(choice.quantized), output);
    report_.seconds = stopwatch.seconds();
    return std::move(report_);
  }

 private:
  [[nodiscard]] bool quantizes_inputs() const {
    return report_.mode == Mode::kStatic || report_.mode == Mode::kDynamic;
  }

  [[nodiscard]] size_t samples_for(double work) const {
    return static_cast<size_t>(std::clamp(work / flops_, 4.0, 128.0));
  }

  void choose_mode() {
    const interp::Inference types(model_, interp::types_of(data_.calibration.all.at(0).feeds()));
    double in_products = 0;
    for (const Layer& layer : layers_) {
      const Dim cost = types.cost_of(*layer.node);
      const double flops = cost.is_number() ? static_cast<double>(cost.value()) : 1e8;
      flops_ += flops;
      if (layer.node->is("MatMul")) in_products += flops;
    }
    const bool suits_dynamic = settings_.target.name == "ort" && in_products > 0.8 * flops_;
    report_.mode = settings_.mode.value_or(suits_dynamic ? Mode::kDynamic : Mode::kStatic);
    if (!options_.data.inputs.path.empty()) return;
    if (report_.mode == Mode::kStatic || !options_.tensorrt_cache.empty())
      throw Error(Cause::kBadInput, "calibration needs real samples",
                  "give some 500 with --data; --mode int8-weights needs none");
    report_.findings.push_back(
        {.rule = "no-data",
         .severity = Severity::kWarning,
         .message = "the drop is measured on generated inputs, which says little about real ones",
         .help = "give samples with --data"});
  }

  void start_engine() {
    report_.spec = options_.engine.empty() ? settings_.target.engine : options_.engine;
    if (options_.engine.empty() && !quantizes_inputs() && !settings_.target.weights_only.empty())
      report_.spec = engines::Spec::parse(report_.spec).spelt_with(std::string(settings_.target.weights_only));
    engine_ = engines::open(engines::Spec::parse(report_.spec), options_.limits);
    report_.engine = engine_->info();
    const auto saturates = [&] {
      const bench::Machine machine = bench::machine_of([&](const auto& paths) { return engine_->read_system(paths); });
      return report_.target != "tensorrt" && report_.engine.device == "CPU" &&
             std::ranges::contains(machine.features, "sse4_2") && !machine.has_vnni;
    };
    report_.has_seven_bits = quantizes_inputs() && (settings_.has_seven_bits ? *settings_.has_seven_bits : saturates());
  }

  // ONNX Runtime takes the nodes that sum up tensors as they come, where a compiler would plan for each shape.
  void observe(const std::function<void(engines::Engine&)>& work) {
    const Stopwatch stopwatch;
    const bool is_own = report_.engine.name == "ort" || options_.engine.contains("extension=");
    work(*engines::open(engines::Spec::parse(is_own ? report_.spec : "ort"), options_.limits));
    report_.calibration_seconds += stopwatch.seconds();
  }

  void calibrate() {
    const bool equalizes = quantizes_inputs() && !options_.skips_equalizing;
    if (options_.data.inputs.path.empty()) return;
    const auto size = [&] { return table_.channels.size() + table_.tensors.size(); };
    if (report_.mode == Mode::kStatic && equalizes != table_.gains.has_value()) table_.tensors.clear();
    if (report_.mode == Mode::kStatic && !equalizes) table_.gains.reset();
    const size_t known = size();
    if (equalizes || !options_.skips_bias_correction)
      observe([&](engines::Engine& engine) {
        observe_channels(engine, model_, layers_, data_.calibration, table_.channels);
      });
    if (equalizes) {
      gains_ = table_.gains ? *table_.gains : choose_gains(layers_, table_.channels);
      if (table_.tensors.empty()) table_.gains = gains_;
      model_ = equalized(model_, layers_, gains_);
      layers_ = find_layers(model_);
      report_.equalized.assign_range(gains_ | std::views::keys);
    }
    if (report_.mode == Mode::kStatic) {
      const Layers all(std::from_range, layers_ | std::views::transform([](const Layer& layer) { return &layer; }));
      std::vector<const Value*> tensors;
      for (const Target& target : kTargets)
        tensors.append_range(place(*model_.graph, all, target, {}).tensors | std::views::transform(range_source));
      observe([&](engines::Engine& engine) {
        observe_tensors(engine, model_, tensors, data_.calibration, table_.tensors);
      });
    }
    report_.is_table_reused = known > 0 && size() == known;
    if (!report_.is_table_reused) table_.samples = data_.calibration.rows();
    report_.calibration_samples = table_.samples;
    if (!options_.table.empty() && !report_.is_table_reused) table_.save(options_.table);
    if (report_.mode == Mode::kStatic) warn_of_ranges();
  }

  void warn_of_ranges() {
    if (table_.samples < kFewSamples) {
      report_.findings.push_back({.rule = "few-samples",
                                  .severity = Severity::kWarning,
                                  .message = text("the ranges rest on {}", counted(table_.samples, "sample")),
                                  .help = "500 to 1,000 are usual, and as many again to measure on"});
    }
    std::vector<std::string> moving;
    for (const auto& [name, histogram] : table_.tensors) {
      if (histogram.drift > kSettled) moving.push_back(name);
    }
    if (static_cast<double>(moving.size()) <= kSettled * static_cast<double>(table_.tensors.size())) return;
    report_.findings.push_back({.rule = "unsettled-ranges",
                                .severity = Severity::kWarning,
                                .message = text("the second half of the samples moved {} of {} ranges by over 10%: {}",
                                                moving.size(), table_.tensors.size(), abridge(moving, 3)),
                                .help = "calibrate on more samples, and look for some that are unlike the rest"});
  }

  void write_cache() {
    if (options_.tensorrt_cache.empty()) return;
    const Model flat = inline_functions(source_);
    const interp::Inference types(flat, interp::types_of(data_.calibration.all[0].feeds()));
    std::vector<const Value*> tensors;
    for (const auto& value : flat.graph->values()) {
      const Type& type = types.type_of(*value);
      if (type.is_tensor() && type.dtype == DType::kFloat32 && value->constant() == nullptr)
        tensors.push_back(value.get());
    }
    observe(
        [&](engines::Engine& engine) { observe_tensors(engine, flat, tensors, data_.calibration, table_.originals); });
    if (!options_.table.empty()) table_.save(options_.table);
    write_file(options_.tensorrt_cache,
               tensorrt_cache(table_.originals, settings_.tensorrt_version, settings_.method.value_or(Method::kEntropy),
                              options_.percentile));
  }

  // Empty if there is no reason not to quantise it.
  [[nodiscard]] std::string obstacle_to(const Layer& layer) const {
    if (layer.is_table()) return report_.target == "tensorrt" ? "TensorRT looks up no integers" : "";
    if (report_.mode == Mode::kDynamic && !layer.is_product()) return "dynamic quantisation is for matrix products";
    if (report_.mode != Mode::kStatic) return {};
    if (settings_.target.has_integer_results && layer.node->is("ConvTranspose"))
      return "the target has no integer kernel for it";
    const Layer* alone = &layer;
    const auto is_finite = [&](const Value* tensor) {
      return table_.tensors.at(range_source(tensor)->name).is_finite();
    };
    const bool are_all_finite = std::ranges::all_of(table_.tensors | std::views::values, &Histogram::is_finite);
    return are_all_finite ||
                   std::ranges::all_of(place(*model_.graph, {&alone, 1}, settings_.target, {}).tensors, is_finite)
               ? ""
               : "its values are not all finite";
  }

  Layers able_layers() {
    excluded_ = excluded_in(model_, source_, options_.excluded);
    Layers able;
    for (const Layer& layer : layers_) {
      const std::string why = obstacle_to(layer);
      if (why.empty() && !excluded_.contains(layer.node)) {
        able.push_back(&layer);
      } else {
        report_.kept.push_back({layer.node->label, layer.node->op_type, why.empty() ? "excluded" : "unsupported", why});
      }
    }
    if (!able.empty()) return able;
    const Kept* first = report_.kept.empty() ? nullptr : report_.kept.data();
    throw Error(Cause::kBadInput, text("{} has nothing to quantise", options_.model.string()),
                first == nullptr ? "that takes a Conv, a Gemm or a MatMul with float32 weights"
                                 : text("{}: {}", first->node, first->why.empty() ? "it is excluded" : first->why));
  }

  [[nodiscard]] Scheme scheme_for(Method method) const {
    Scheme scheme{settings_.target, report_.mode, report_.has_seven_bits, excluded_};
    std::vector<std::pair<const Histogram*, Range*>> ranges;
    for (const auto& [name, histogram] : table_.tensors) ranges.emplace_back(&histogram, &scheme.ranges[name]);
    parallel_for(std::ssize(ranges), 1, [&](int64_t i, int64_t /*end*/) {
      *ranges[i].second = ranges[i].first->range(method, scheme.target.is_symmetric, options_.percentile);
    });
    for (const Layer& layer : layers_) {
      const auto channels = table_.channels.find(layer.node->label);
      // A transposed convolution gives each output only some of its taps.
      if (options_.skips_bias_correction || channels == table_.channels.end() || layer.node->is("ConvTranspose"))
        continue;
      std::vector<double>& means = scheme.means[layer.node->label] = channels->second.mean;
      if (const auto gains = gains_.find(layer.node->label); gains != gains_.end()) {
        for (auto [mean, gain] : std::views::zip(means, gains->second)) mean *= gain;
      }
    }
    return scheme;
  }

  // By the method that moves the outputs least.
  Writer best_writer(const Layers& layers, Judge& judge) {
    if (report_.mode != Mode::kStatic) return {model_, scheme_for(Method::kMinMax)};
    const auto distortion = [&](Method method) {
      return judge.distortion_of(Writer(model_, scheme_for(method)).write(layers), samples_for(kWorkForMethods / 4));
    };
    const Progress progress("comparing the methods");
    constexpr std::array kAll{Method::kMse, Method::kPercentile, Method::kEntropy, Method::kMinMax};
    std::array<double, kAll.size()> found{};
    if (!settings_.method) std::ranges::transform(kAll, found.begin(), distortion);
    const Method best = settings_.method.value_or(kAll.at(std::ranges::min_element(found) - found.begin()));
    report_.method = best;
    return {model_, scheme_for(best)};
  }

  void conclude(const Choice& choice) {
    const Accuracy& accuracy = report_.accuracy = choice.accuracy;
    for (const Layer* layer : choice.quantized) report_.quantized.push_back(layer->node->label);
    for (const Layer* layer : choice.kept)
      report_.kept.push_back({layer->node->label, layer->node->op_type, "accuracy"});
    const auto amount = [&](double drop) { return drop_text(drop, report_.metric); };
    if (!report_.meets_budget()) {
      report_.findings.push_back(
          {.rule = "over-budget",
           .message = text("no quantised model keeps the drop within {}, so none was written", amount(report_.budget)),
           .details = {text("it is {} with all {} quantised, and at best {}, with {}", amount(report_.plain.drop),
                            counted(std::ssize(report_.sensitive), "node"), amount(accuracy.drop),
                            choice.quantized.size())},
           .help = "raise --max-drop, or try --mode int8-weights, or `assay convert --to fp16`"});
    } else if (accuracy.high() > report_.budget) {
      report_.findings.push_back({.rule = "uncertain-drop",
                                  .severity = Severity::kWarning,
                                  .message = text("{} cannot show that the true drop is within {}",
                                                  counted(accuracy.samples, "held-out sample"), amount(report_.budget)),
                                  .help = "measure on more, or lower --max-drop"});
    }
  }

  void deliver(const Model& made, const Path& output) {
    rewrite::Result result;
    rewrite::deliver(source_, made, nullptr, {output}, result);
    report_.findings.append_range(result.findings);
    report_.bytes_before = result.before.weight_bytes;
    report_.bytes_after = result.after.weight_bytes;
    report_.written = result.written;
    if (!options_.skips_checks && !report_.written.empty())
      check_result(options_, source_, data_.holdout.all[0].feeds(), report_);
  }

  const Options& options_;
  Settings settings_;
  Report report_;
  Model source_, model_;  // as it was given, and as it is quantised
  std::vector<Layer> layers_;
  Nodes excluded_;
  Data data_;
  Table table_;
  Gains gains_;
  double flops_ = 1;
  std::unique_ptr<engines::Engine> engine_;
};

}  // namespace

std::string drop_text(double drop, Metric metric) {
  return metric == Metric::kDivergence
             ? text("{:.2g}", drop)
             : text("{:.3g}%", (std::round(drop * 1e6) / 1e4) + 0.0);  // The sum has no sign of zero.
}

Report quantize(const Options& options) { return Quantizer(options).run(); }

}  // namespace assay::quantize
