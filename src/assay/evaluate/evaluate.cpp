#include "assay/evaluate/evaluate.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "assay/base/progress.h"
#include "assay/base/random.h"
#include "assay/bench/measure.h"
#include "assay/engines/descriptor.h"
#include "assay/evaluate/pictures.h"
#include "assay/io/model_file.h"
#include "assay/tensor/elements.h"
#include "assay/verify/steps/steps.h"

namespace assay::evaluate {
namespace {

using metrics::Answer, metrics::Example, metrics::Summary, metrics::Tally;

constexpr int kDraws = 200;
constexpr size_t kSamplesForInstability = 16;

// The quality, the damage and the speed.
constexpr int kSteps = 3;

// Each float moves by a few units in its last place, as it would with another decoder or engine.
TensorMap nudged(TensorMap feeds) {
  Random random(0, "nudge");
  for (Tensor& tensor : feeds | std::views::values) {
    if (tensor.dtype() != DType::kFloat32) continue;
    std::vector<double> values = numbers_of(tensor);
    for (double& value : values) value *= value != std::floor(value) ? 1 + (0x1p-21 * (random.uniform() - 0.5)) : 1;
    tensor = tensor_of(DType::kFloat32, tensor.dims(), values);
  }
  return feeds;
}

int64_t bytes_on_disk(const Path& model) {
  uintmax_t bytes = std::filesystem::file_size(model);
  for (const Path& file : io::data_files_of(model)) bytes += std::filesystem::file_size(file);
  return static_cast<int64_t>(bytes);
}

class Evaluator {
 public:
  explicit Evaluator(Options options) : options_(std::move(options)) {}

  Report run() {
    const Stopwatch stopwatch;
    Steps steps(kSteps);
    prepare();
    const bool is_spread = !options_.ray.address.empty();
    measured_ = is_spread ? measure_on_ray(options_, task(), examples_, runners_.size())
                          : measure(runners_, task(), examples_, scorer_);
    score();
    doubt_labels();
    for (size_t i = 0; i < runners_.size(); ++i) {
      find_worst(i);
      judge(i);
    }
    if (is_language()) {
      for (const auto& [result, made] :
           std::views::zip(report_.results, continuations(runners_, options_.quality.data.inputs)))
        result.continuation = made;
      check_caches();
    }
    report_.quality_seconds = stopwatch.seconds();
    steps.next();
    for (size_t i = 1; i < runners_.size() && !options_.skips_damage; ++i) {
      if (runners_[i].path != options_.model) find_damage(i);
    }
    steps.next();
    if (!options_.skips_timing) time();
    remove_repeats(report_.findings);
    report_.seconds = stopwatch.seconds();
    return std::move(report_);
  }

 private:
  [[nodiscard]] const metrics::Task& task() const { return *report_.task; }
  [[nodiscard]] const Model& model() const { return runners_[0].model; }

  [[nodiscard]] bool is_language() const { return task().kind == metrics::TaskKind::kLanguage; }

  // The figures come from prefills, which never read a cache.
  void check_caches() {
    std::set<Path> checked;
    for (const Runner& runner : runners_) {
      if (!checked.insert(runner.path).second) continue;
      std::optional<Finding> finding = verify::compare_steps_with_prefill(
          runner.model, options_.quality.data.inputs, scenario::run_on(*runner.session, runner.model));
      if (!finding) continue;
      finding->message = text("in {}, {}", runner.path.string(), finding->message);
      finding->details.emplace_back("the figures are those of prefills, and do not show this");
      report_.findings.push_back(*std::move(finding));
    }
  }

  void prepare() {
    metrics::QualityOptions& quality = options_.quality;
    if (choice_among("--metric", quality.metric, {"auto", "python"}) == 1) scorer_ = metrics::python_scorer();
    if (scorer_ && !options_.ray.address.empty()) bad_input("a Python function cannot be the metric of tasks on Ray");
    if (quality.data.inputs.path.empty() && quality.data.inputs.scenario.prompt.empty() &&
        !metrics::is_language_model(io::load_model(options_.model)))
      throw Error(Cause::kBadInput, "quality is measured on real samples", "give them with --data");
    if (options_.samples > 0)
      quality.data.made_up = static_cast<int64_t>(std::min<uint64_t>(options_.samples, INT16_MAX));
    runners_ = start_runners(options_, report_.findings);
    report_.task = recognize_task(model(), *runners_[0].session, quality.data, quality.task, report_.findings);
    if (!report_.task) bad_input("no output of {} is an array of numbers", options_.model.string());
    if (!quality.data.labels.empty() && !task().has_labels && !scorer_)
      throw Error(Cause::kBadInput,
                  text("{} holds no labels for the task {}", quality.data.labels.string(),
                       metrics::kTasks.at(std::to_underlying(task().kind))),
                  "name the task with --task; classes that have names must be as many as the model's");
    metrics::Metric unit = is_language() ? metrics::Metric::kDivergence : metrics::Metric::kTop1;
    if (task().kind == metrics::TaskKind::kAudio) unit = metrics::Metric::kSpectral;
    if (!quality.max_drop.empty()) budget_ = budget_for(scorer_ ? metrics::Metric::kTop1 : unit, quality.max_drop);
    examples_ = stream_data(
        model(), quality.data,
        static_cast<int64_t>(options_.samples > 0 ? std::min<uint64_t>(options_.samples, INT32_MAX) : INT32_MAX),
        report_.findings);
    report_.samples = examples_.rows();
    if (!task().has_labels && examples_.named_classes > 0) {
      report_.findings.push_back(
          {.rule = Rule::kLabelsUnused,
           .severity = Severity::kWarning,
           .message = text("the {} folders are not taken for classes, since the model has another number",
                           examples_.named_classes),
           .help = "name the folders by the classes' numbers, or give those with --labels"});
    }
    for (const Runner& runner : runners_)
      report_.results.push_back({runner.path, runner.spec, runner.engine->info(), bytes_on_disk(runner.path)});
  }

  // How far each metric moves when the model runs again on nearly the same inputs.
  [[nodiscard]] std::vector<double> instabilities() const {
    if (is_language()) return std::vector<double>(task().metrics.size());  // Tokens cannot be nudged.
    const Progress progress("measuring the model's own instability");
    std::vector<Tally> again;
    for (const Example& example : examples_.all | std::views::take(kSamplesForInstability)) {
      const TensorMap feeds = example.feeds();
      const std::vector<Answer> first = answers_of(task(), runners_[0].run(model(), feeds), example);
      const std::vector<Answer> second = answers_of(task(), runners_[0].run(model(), nudged(feeds)), example);
      for (const auto [row, got] : std::views::enumerate(second))
        again.push_back(task().tally(task().truth(first[row], example, row), got));
    }
    std::vector<double> moved = task().summarize(again)({});
    const std::vector<double> before = task().summarize(std::span(measured_[0].tallies).first(again.size()))({});
    for (const auto [after, was] : std::views::zip(moved, before))
      after = std::isfinite(after - was) ? std::abs(after - was) : 0;
    return moved;
  }

  void add_scores(std::span<const Summary> summaries, std::span<const metrics::MetricInfo> infos,
                  std::span<const double> instability) {
    const std::vector<metrics::Scored> all = bootstrap(summaries, infos, examples_.all.size(), kDraws);
    for (const auto [result, scored] : std::views::zip(report_.results, all)) {
      for (const auto [info, value, drop, moved] : std::views::zip(infos, scored.scores, scored.drops, instability))
        result.scores.push_back(
            {info, value, &result == report_.results.data() ? std::nullopt : std::optional(drop), moved});
    }
  }

  void score() {
    std::vector<Summary> own;
    std::vector<Summary> summaries;
    for (const Measurement& each : measured_) {
      own.push_back(summary_of_totals(
          each.own_scores, [](std::span<const double> totals) { return std::vector{totals[1] / totals[0]}; }));
      summaries.push_back(task().summarize(each.tallies));
    }
    if (scorer_)
      add_scores(own, std::array{metrics::MetricInfo{.name = "python", .is_share = false, .needs_no_labels = true}},
                 std::array{0.0});
    add_scores(summaries, task().metrics, instabilities());
    if (const Score& main = report_.results[0].scores[0]; std::isnan(main.value.value)) {
      throw Error(Cause::kBadInput, text("the samples give nothing to measure the {} on", main.metric.name),
                  task().has_labels
                      ? "their labels are all empty"
                      : "give samples in which the model finds something, and check how pictures are prepared");
    }
  }

  void doubt_labels() {
    const auto has_file = [&](const Example& example) { return !task().label_file(example).empty(); };
    if (const auto count = std::ranges::count_if(examples_.all, has_file);
        count > 0 && count < std::ssize(examples_.all)) {
      report_.findings.push_back(
          {.rule = Rule::kLabelsUnused,
           .severity = 2 * count < std::ssize(examples_.all) ? Severity::kWarning : Severity::kNote,
           .message = text("{} of {} have no file of labels, and count as showing nothing",
                           std::ssize(examples_.all) - count, counted(std::ssize(examples_.all), "picture"))});
    }
    const double score = report_.results[0].scores[0].value.value;
    if (scorer_ || !task().is_hopeless(score)) return;
    const Error error = hopeless_error(task(), score);
    if (budget_) throw Error(error);
    report_.findings.push_back(
        {.rule = Rule::kLabelsUnused, .severity = Severity::kWarning, .message = error.what(), .help = error.help()});
  }

  // For a copy, those on which it falls furthest behind the model. For the model, its worst against the labels.
  void find_worst(size_t index) {
    if (index == 0 && !task().has_labels) return;
    const Measurement& own = measured_[index];
    std::vector<std::tuple<double, double, size_t>> harms;
    for (const auto [place, tally] : std::views::enumerate(own.tallies)) {
      const double harm = task().loss(tally) - (index > 0 ? task().loss(measured_[0].tallies[place]) : 0);
      const double distance = own.distances[place];
      if (!(harm <= 0) || (harm == 0 && distance > 0))
        harms.emplace_back(std::isnan(harm) ? INFINITY : harm, std::isnan(distance) ? INFINITY : distance, place);
    }
    std::ranges::sort(harms, std::greater{});
    for (const auto& [harm, distance, place] : harms | std::views::take(options_.worst)) {
      const size_t number = own.tallies[place].example;
      const Example& example = examples_.all[number];
      const auto row = static_cast<int64_t>(place) -
                       (std::ranges::lower_bound(own.tallies, number, {}, &Tally::example) - own.tallies.begin());
      const TensorMap feeds = example.feeds();
      const Answer original = task().answer(runners_[0].run(model(), feeds), example, row);
      const Answer got = index > 0 ? task().answer(runners_[index].run(model(), feeds), example, row) : original;
      const Answer truth = task().truth(original, example, row);
      WorstSample& sample = report_.results[index].worst.emplace_back(
          example.rows > 1 ? text("{}[{}]", example.file, example.first + row) : example.name, harm,
          task().has_labels ? task().describe(truth) : "", task().describe(original), task().describe(got));
      if (options_.keeps_pictures)
        std::tie(sample.picture, sample.truth, sample.original_answer, sample.answer) =
            std::tuple(picture_of(example, feeds, row), truth, original, got);
    }
  }

  void judge(size_t index) {
    const Result& result = report_.results[index];
    const Measurement& own = measured_[index];
    const std::string name =
        options_.engines.size() > 1 ? text("{} on {}", result.path.string(), result.spec) : result.path.string();
    if (!own.not_finite.empty()) {
      report_.findings.push_back(
          {.rule = Rule::kNotFinite,
           .message = text("{} gives NaN or infinity on {}, such as {}", name,
                           counted(std::ssize(own.not_finite), "sample"), examples_.all[own.not_finite[0]].name),
           .help = "`assay repair COPY --like MODEL --data PATH` restores the layers that cause it"});
    }
    for (const auto [output, sum] : std::views::zip(model().graph->outputs, own.output_errors)) {
      constexpr double kLargeError = 0.14;  // as much as the usual budget of the cosine allows
      const double error = std::sqrt(sum / static_cast<double>(examples_.all.size()));
      if (error == 0) continue;
      report_.findings.push_back(
          {.rule = Rule::kOutputUnmeasured,
           .severity = error > kLargeError ? Severity::kWarning : Severity::kNote,
           .tensor = output->name,
           .message = text("the figures do not cover the output {}, which {} changes by {}", output->name, name,
                           error < 0.995 ? text("{:.2g}%", 100 * error) : "its whole size or more"),
           .help = "a Python function as the metric sees all the outputs"});
    }
    const Score& main = result.scores[0];
    const double unit = scorer_ ? std::abs(report_.results[0].scores[0].value.value) : 1;
    const bool is_over = budget_ && main.drop && !(main.drop->value <= *budget_ * unit);
    if (const double lost = share_of_boxes_lost(measured_[0].tallies, own.tallies); lost > 0 && !is_over) {
      report_.findings.push_back(
          {.rule = Rule::kOverBudget,
           .severity = budget_ ? Severity::kError : Severity::kWarning,
           .message =
               text("{} gives {:.0f}% fewer boxes with a score of {} or more", name, 100 * lost, metrics::kConfident),
           .help = "`assay repair COPY --like MODEL --data PATH` restores the layers that cause it"});
    }
    if (!budget_ || !main.drop) return;
    if (!is_over && main.drop->value + main.margin(*main.drop) <= *budget_ * unit) return;
    report_.findings.push_back(
        {.rule = is_over ? Rule::kOverBudget : Rule::kUncertainDrop,
         .severity = is_over ? Severity::kError : Severity::kWarning,
         .message = text("{} loses {} of {}, which {} over the budget of {}", name, figure_text(main, *main.drop),
                         main.metric.name, is_over ? "is" : "may be", options_.quality.max_drop),
         .help = is_over ? "`assay repair COPY --like MODEL --data PATH` restores the fewest layers that meet it"
                         : "measure on more samples"});
  }

  [[nodiscard]] std::vector<double> distances_by_example(const Measurement& own) const {
    std::vector<double> moved(examples_.all.size());
    for (const auto [tally, distance] : std::views::zip(own.tallies, own.distances))
      moved[tally.example] += std::isnan(distance) ? INFINITY : distance;
    return moved;
  }

  void find_damage(size_t index) {
    const Stopwatch stopwatch;
    Result& result = report_.results[index];
    const std::vector<double> moved = distances_by_example(measured_[index]);
    if (std::ranges::max(moved) == 0) return;
    std::map<size_t, std::vector<Answer>> originals;
    const auto distance = [&](size_t number, const std::vector<Tensor>& outputs) {
      const Example& example = examples_.all[number];
      if (!originals.contains(number))
        originals[number] = answers_of(task(), runners_[0].run(model(), example.feeds()), example);
      double sum = 0;
      for (const auto [row, original] : std::views::enumerate(originals.at(number)))
        sum += task().distance(original, task().answer(outputs, example, row));
      return sum;
    };
    const auto unexplained = [&](const std::string& why, const std::string& help) {
      report_.findings.push_back({.rule = Rule::kDamageUnexplained,
                                  .severity = Severity::kWarning,
                                  .message = text("{} on {}: {}", result.path.string(), result.spec, why),
                                  .help = help});
    };
    try {
      const auto engine = engine_for_layers(runners_[index].model, options_.limits);
      const Alignment aligned =
          align(model(), runners_[index].model, *engine, examples_.all[least_moved(moved)].feeds());
      const DamageRanking ranking = rank_damage(aligned, *engine, examples_, moved, distance);
      result.damage = ranking.layers;
      const Score& main = result.scores[0];
      constexpr double kFarLess = 0.1;
      if (main.drop && !(main.drop->value <= main.margin(*main.drop)) && ranking.explained < kFarLess)
        unexplained("its nodes, computed as they are written, lose far less than the engine does",
                    "`assay verify` says where the engine departs from them");
    } catch (const Error& error) {
      unexplained(text("its layers could not be tried one by one: {}", error.what()),
                  "`assay diff` compares the two graphs");
    }
    result.damage_seconds = stopwatch.seconds();
  }

  // An engine that only imitates a device says nothing about speed, so the default one is timed in its place.
  void time() {
    const TensorMap feeds = examples_.all[0].feeds();
    std::vector<bench::Row> rows;
    for (Runner& runner : runners_) {
      runner.session.reset();
      runner.engine.reset();
      rows.push_back({{std::make_shared<bench::Workload>(runner.path, runner.model, inputs::Options(),
                                                         feeds_for(runner.model, model(), feeds)),
                       options_.engines.empty() ? engines::default_engine().name : runner.spec}});
    }
    bench::measure(rows, {.seconds = 1, .rounds = 5, .limits = options_.limits});
    for (const auto [row, result] : std::views::zip(rows, report_.results)) {
      if (row.is_timed()) result.p50_ms = figure_of(row, bench::Metric::kP50).value;
    }
  }

  Options options_;
  Report report_;
  std::vector<Runner> runners_;
  metrics::Scorer scorer_;
  std::optional<double> budget_;
  metrics::Examples examples_;
  std::vector<Measurement> measured_;
};

}  // namespace

Report evaluate(const Options& options) { return Evaluator(options).run(); }

}  // namespace assay::evaluate
