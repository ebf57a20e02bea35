#include "assay/quantize/quantize.h"

#include <algorithm>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/convert/decoding.h"
#include "assay/convert/opset.h"
#include "assay/engines/catalogue.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/functions.h"
#include "assay/quantize/calibrator.h"
#include "assay/quantize/holdout.h"
#include "assay/quantize/inner_statistics.h"
#include "assay/quantize/moments.h"
#include "assay/quantize/search.h"
#include "assay/quantize/settings.h"
#include "assay/quantize/tying.h"
#include "assay/rewrite/optimize.h"

namespace assay::quantize {
namespace {

// How much arithmetic may go into comparing the methods.
constexpr double kWorkForMethods = 1e12;
// Reading the data, calibrating, measuring, searching, and checking the result.
constexpr int kSteps = 5;
constexpr size_t kMostCompared = 128;  // samples

// A language model's sample has 128 tokens, so few are needed: to calibrate, to measure, and to steer the search.
constexpr int64_t kPassagesToCalibrate = 64, kPassagesToMeasure = 24, kPassagesToSteer = 8;
constexpr std::string_view kDivergenceOf4Bits = "0.2";

// Optimises the model, after raising it to an opset with per-channel scales (13) or per-block scales (21).
Model prepared(const Model& source, const Options& options, const Settings& settings, bool needs_blocks) {
  for (const Node* node : all_nodes(*inline_functions(source).graph)) {
    if (node->op_type.contains("uantizeLinear") || node->op_type.starts_with("QLinear"))
      throw Error(Cause::kBadInput, text("{} is quantised already: it has a {}", options.model.string(), node->op_type),
                  "give the float model");
  }
  const int64_t opset = std::max<int64_t>(opset_version(source.opsets, ""), needs_blocks ? 21 : 13);
  rewrite::Result result;
  const std::optional<Model> raised = conversion::with_opset(source, opset, {}, result);
  if (!raised) throw Error(Cause::kUnsupported, result.findings.at(0).message, "export it in that opset");
  rewrite::RewriteContext context(*raised, {});
  const bool keeps_to_table = settings.engine.support && !settings.target.has_all_operators;
  const std::vector<std::string> targets(keeps_to_table ? 1 : 0, options.target);
  // A folded copy of a shared weight would be quantised and stored a second time.
  constexpr int64_t kFoldLimit = 1 << 15;
  apply_rules(context, rewrite::rules_named({}), {.fold_limit = kFoldLimit}, rewrite::allowed_by(opset, targets));
  context.tidy();
  return with_tied_weights(context.model);
}

class Quantizer {
 public:
  explicit Quantizer(const Options& options)
      : options_(options), settings_(options), report_{.model = options.model, .target = settings_.engine.name} {}

  Report run() {
    const Stopwatch stopwatch;
    const bool is_int4 = settings_.mode == Mode::kInt4Weights;
    source_ = io::load_in_order(options_.model, &report_.findings);
    const Path usual = options_.model.stem().string() + (is_int4 ? ".int4.onnx" : ".int8.onnx");
    const Path output = io::claim_onnx(options_.output, usual, io::has_external_data(source_));
    if (!options_.table.empty()) require_writable(options_.table);
    calibrator_ = std::make_unique<Calibrator>(options_, source_, data_.calibration, report_);
    model_ = within(options_.model.string(), [&] { return prepared(source_, options_, settings_, is_int4); });
    layers_ = find_layers(model_, &report_.kept);
    excluded_in(model_, source_, options_.excluded);
    Steps steps(kSteps);
    const std::shared_ptr<const metrics::Task> task = read_data();
    choose_mode();
    start_engine();

    // The judges compare with the original model, so the drop includes any error from optimising and equalising.
    Judge held_out(*engine_, source_, data_.holdout, criteria_);
    criteria_ =
        choose_criteria(held_out, metrics::metric_named(quality_.metric), task, quality_.max_drop, report_.findings);
    if (criteria_.task) report_.metric_name = criteria_.task->metrics[0].name;
    report_.metric = criteria_.metric;
    report_.budget = criteria_.budget;
    if (!criteria_.scorer) warn_of_unjudged(held_out.unjudged());
    steps.next();
    const Criteria by_heads{.heads = criteria_.heads, .task = criteria_.task, .has_no_labels = true};
    Judge calibrated(*engine_, source_, data_.calibration.part(0, is_language_ ? kPassagesToSteer : kMostCompared),
                     by_heads);
    if (is_language_ ? report_.quantizes_inputs() : has_real_data()) calibrator_->calibrate(model_, layers_);
    const Layers all = quantizable_layers();
    Writer writer = best_writer(all, calibrated);
    calibrator_->write_cache(settings_);

    steps.next();
    // No held-out sample had a part in this first model, so all of them measure it.
    Choice choice{all, {}, report_.plain = held_out.accuracy_of(writer.write(all))};
    report_.is_held_out = data_.is_held_out;
    report_.is_own_text = is_language_ && quality_.data.inputs.path.empty();
    report_.meets_budget = report_.plain.passes(1);
    steps.next();
    if (options_.ranks || !report_.meets_budget) {
      const std::vector<Sensitivity> ranked = rank(all, model_, writer, calibrated, data_.holdout.all.size());
      for (const auto& [layer, distortion] : ranked)
        report_.sensitive.push_back({layer->node->label, layer->node->op_type, distortion});
      if (!report_.meets_budget) choice = search(all, ranked, writer);
    }
    conclude(choice);
    steps.next();
    if (report_.meets_budget) deliver(writer.write(choice.quantized, choice.kept), output);
    report_.seconds = stopwatch.seconds();
    return std::move(report_);
  }

 private:
  // Gives the model's task, if its budget is set in that task's metric.
  std::shared_ptr<const metrics::Task> read_data() {
    report_.spec = options_.engine.empty() ? settings_.target.measuring_spec : options_.engine;
    engine_ = engines::open(engines::Spec::parse(report_.spec), options_.limits);
    std::shared_ptr<const metrics::Task> task = task_for_budget(source_, *engine_, quality_, report_.findings);
    is_language_ = task && task->kind == metrics::TaskKind::kLanguage;
    if (is_language_) {
      metrics::DataOptions& data = quality_.data;
      const bool calibrates = settings_.mode.value_or(Mode::kInt8Weights) != Mode::kInt8Weights;
      if (data.holdout_samples == metrics::DataOptions().holdout_samples) data.holdout_samples = kPassagesToMeasure;
      data.usual_samples = calibrates ? kPassagesToCalibrate : 1;
      data.made_up = static_cast<int64_t>(
          std::min<uint64_t>((data.samples > 0 ? data.samples : data.usual_samples) + data.holdout_samples, INT16_MAX));
      if (settings_.mode == Mode::kInt4Weights && quality_.max_drop.empty() && quality_.metric == "auto")
        quality_.max_drop = kDivergenceOf4Bits;
    }
    data_ = find_data(source_, quality_.data, report_.findings);
    drop_calibrated(data_, calibrator_->table(), !quality_.data.holdout.empty(), report_.findings);
    return task;
  }

  [[nodiscard]] size_t samples_for(double work) const {
    return static_cast<size_t>(std::clamp(work / flops_, 4.0, static_cast<double>(kMostCompared)));
  }

  // A language model writes its own.
  [[nodiscard]] bool has_real_data() const { return !quality_.data.inputs.path.empty() || is_language_; }

  void choose_mode() {
    const interp::Inference types(model_, interp::types_of(data_.calibration.all.at(0).feeds()));
    double in_products = 0;
    const Nodes decoding = conversion::decoding_nodes(model_);
    for (const Layer& layer : layers_) {
      if (decoding.contains(layer.node)) continue;
      const Dim cost = types.cost_of(*layer.node);
      const double flops = cost.is_number() ? static_cast<double>(cost.value()) : 1e8;
      flops_ += flops;
      if (layer.node->is("MatMul")) in_products += flops;
    }
    const bool suits_dynamic = settings_.target.has_dynamic_kernels && in_products > 0.8 * flops_;
    report_.mode = settings_.mode.value_or(suits_dynamic ? Mode::kDynamic : Mode::kStatic);
    // The inputs of a language model's products have outliers that no one scale holds.
    if (is_language_) report_.mode = settings_.mode.value_or(Mode::kInt8Weights);
    if (has_real_data()) return;
    if (report_.mode == Mode::kStatic || !options_.tensorrt_cache.empty())
      throw Error(Cause::kBadInput, "calibration needs real samples",
                  "give some 500 with --data; --mode int8-weights needs none");
    report_.findings.push_back(
        {.rule = Rule::kNoData,
         .severity = Severity::kWarning,
         .message = "the drop is measured on generated inputs, which says little about real ones",
         .help = "give samples with --data"});
  }

  void start_engine() {
    if (options_.engine.empty() && !report_.quantizes_inputs() && !settings_.target.weights_only.empty()) {
      report_.spec = engines::Spec::parse(report_.spec).with_option(settings_.target.weights_only);
      engine_ = engines::open(engines::Spec::parse(report_.spec), options_.limits);
    }
    report_.engine = engine_->info();
    // x86 without VNNI overflows with 8-bit weights, and the file may be run on another CPU than the one that measures.
    const bool is_for_cpus = settings_.target.is_for_cpus && report_.engine.device == "CPU";
    report_.has_seven_bits = report_.quantizes_inputs() && settings_.has_seven_bits.value_or(is_for_cpus);
  }

  // Why the layer cannot be quantised, or empty if it can.
  [[nodiscard]] std::string obstacle_to(const Layer& layer, bool are_all_finite) const {
    if (layer.is_table())
      return settings_.target.looks_up_integers ? "" : settings_.engine.title + " looks up no integers";
    if (report_.mode == Mode::kDynamic && !layer.is_product()) return "dynamic quantisation is for matrix products";
    if (report_.mode != Mode::kStatic) return {};
    if (settings_.target.has_integer_results && layer.node->is("ConvTranspose"))
      return "the target has no integer kernel for it";
    const Layer* alone = &layer;
    if (are_all_finite && &layer.output().graph() == model_.graph.get()) return {};
    for (const Value* tensor : place(*model_.graph, {&alone, 1}, settings_.target, {}).tensors) {
      const auto found = calibrator_->histograms().find(range_source(tensor)->name);
      if (found == calibrator_->histograms().end()) return "no calibration sample runs its branch";
      if (!found->second.is_finite()) return "its values are not all finite";
    }
    return {};
  }

  Layers quantizable_layers() {
    excluded_ = excluded_in(model_, source_, options_.excluded);
    const bool are_all_finite =
        std::ranges::all_of(calibrator_->histograms() | std::views::values, &Histogram::is_finite);
    Layers able;
    const Nodes decoding = conversion::decoding_nodes(model_);
    const std::set<const Graph*> idle = subgraphs_never_run(model_, data_.holdout);
    const std::unordered_set<const Value*> uncalibrated =
        report_.mode == Mode::kStatic ? values_after_subgraphs(model_, subgraphs_never_run(model_, data_.calibration))
                                      : std::unordered_set<const Value*>();
    for (const Layer& layer : layers_) {
      std::string why = obstacle_to(layer, are_all_finite);
      if (decoding.contains(layer.node)) why = "it decodes boxes";
      if (uncalibrated.contains(layer.input))
        why = "it follows a branch that no sample runs, so its range is not known";
      if (idle.contains(&layer.output().graph()))
        why = "no held-out sample runs its branch, so its loss cannot be measured";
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
    scheme.is_for_language = is_language_;
    calibrator_->fill(scheme, method, layers_);
    return scheme;
  }

  // Returns a writer for the calibration method that changes the outputs least.
  Writer best_writer(const Layers& layers, Judge& judge) {
    if (report_.mode != Mode::kStatic) {
      Scheme scheme = scheme_for(Method::kMinMax);
      if (report_.mode == Mode::kInt4Weights && has_real_data()) {
        calibrator_->observe([&](engines::Engine& engine) {
          scheme.rounded = round_by_activations(engine, model_, layers, data_.calibration, scheme.rule_of_4_bits());
        });
        report_.calibration_samples = data_.calibration.rows();
      }
      return {model_, std::move(scheme)};
    }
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

  void warn_of_unjudged(const std::vector<std::string>& heads) {
    if (heads.empty()) return;
    const std::string message = text("the float model gives no finite numbers in {}", abridge(heads, 4));
    const std::string help = "give samples for which it does, or cut the model before that with `assay inspect --to`";
    if (heads.size() == criteria_.heads.size() && !criteria_.task)
      throw Error(Cause::kBadInput, message + ", so nothing can be measured", help);
    report_.findings.push_back({.rule = Rule::kOutputUnmeasured,
                                .severity = Severity::kWarning,
                                .message = message + ", so the budget does not cover that",
                                .help = help});
  }

  // Some samples steer the search, and the others then measure its result, once.
  Choice search(const Layers& all, std::span<const Sensitivity> ranked, Writer& writer) {
    metrics::Split split = split_for_search(data_, quality_.data.holdout.empty() || !criteria_.needs_targets());
    if (is_language_ && data_.holdout.all.size() > kPassagesToSteer)
      split = {data_.holdout.part(0, kPassagesToSteer), data_.holdout.part(kPassagesToSteer)};
    // The search ends just within the budget, and a few passages differ from the held-out ones by about a tenth.
    constexpr double kShareOfBudget = 0.85;
    metrics::Criteria aim = criteria_;
    if (is_language_ && !split.holdout.all.empty()) aim.budget *= kShareOfBudget;
    Judge steering(*engine_, source_, split.steering, aim);
    Choice choice = fewest_in_float(all, ranked, writer, steering);
    report_.search_samples = split.steering.rows();
    report_.meets_budget = choice.accuracy.passes();
    report_.is_held_out = !split.holdout.all.empty() && report_.meets_budget;
    if (!report_.is_held_out) return choice;
    choice.accuracy =
        Judge(*engine_, source_, split.holdout, criteria_).accuracy_of(writer.write(choice.quantized, choice.kept));
    report_.meets_budget = choice.accuracy.passes();
    return choice;
  }

  void conclude(const Choice& choice) {
    report_.accuracy = choice.accuracy;
    for (const Layer* layer : choice.quantized) report_.quantized.push_back(layer->node->label);
    for (const Layer* layer : choice.kept) {
      if (report_.mode == Mode::kInt4Weights) {
        report_.quantized.push_back(report_.with_8_bits.emplace_back(layer->node->label));
      } else {
        report_.kept.push_back({layer->node->label, layer->node->op_type, "accuracy"});
      }
    }
    explain_accuracy(report_);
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
    const bool is_faster = !report_.timed.empty() && figure_of(report_.timed[1], bench::Metric::kP50).value <
                                                         figure_of(report_.timed[0], bench::Metric::kP50).value;
    if (report_.written.empty() || is_faster || !is_hardly_smaller(result)) return;
    report_.findings.push_back(
        {.rule = Rule::kNoGain,
         .severity = Severity::kWarning,
         .message = "the result is hardly smaller than the float model, and was not seen to be faster",
         .help = "raise --max-drop, or try `assay convert --to fp16`"});
  }

  const Options& options_;
  metrics::QualityOptions quality_ = options_.quality;  // as the task has changed them
  Settings settings_;
  Report report_;
  Model source_, model_;  // as it was given, and as it is quantised
  std::vector<Layer> layers_;
  Nodes excluded_;
  Data data_;
  Criteria criteria_;
  std::unique_ptr<Calibrator> calibrator_;
  double flops_ = 1;
  bool is_language_ = false;
  std::unique_ptr<engines::Engine> engine_;
};

}  // namespace

Report quantize(const Options& options) { return Quantizer(options).run(); }

}  // namespace assay::quantize
