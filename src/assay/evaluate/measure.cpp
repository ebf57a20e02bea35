#include "assay/evaluate/measure.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/descriptor.h"
#include "assay/evaluate/alignment.h"
#include "assay/interp/inference.h"
#include "assay/io/model_file.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/statistics.h"

namespace assay::evaluate {
namespace {

using metrics::Answer, metrics::Example;

// Each model runs on a run of examples before the next does, since their threads get in each other's way.
constexpr size_t kMostAtOnce = 64, kMostBytesAtOnce = size_t{64} << 20;

struct Prepared {
  size_t index;
  TensorMap feeds;
  std::vector<Tensor> outputs;  // the original's
  std::vector<Answer> answers, truths;
};

bool has_new_infinity(const Tensor& original, const Tensor& got) {
  if (!got.is_array() || !is_float(got.dtype()) || is_all_finite(got)) return false;
  const Statistics before = statistics_of(original);
  const Statistics after = statistics_of(got);
  // A mask that is very low works as well when it is infinite.
  return after.nans > before.nans || (after.infinities > before.infinities && before.min > lowest_of(DType::kFloat16));
}

double squared_error_of(const Tensor& original, const Tensor& got) {
  if (!original.is_array() || !got.is_array() || !is_numeric(original.dtype()) || original.dims() != got.dims())
    return original == got ? 0 : 1;
  const double error = relative_distance(original, got);
  return error < 1 ? error * error : 1;
}

DType narrowest_float_in(const Model& model) {
  const interp::Inference types(model, interp::with_named_axes(*model.graph));
  for (const Node* node : all_nodes(*model.graph)) {
    for (const Value* output : node->outputs()) {
      const DType dtype = output != nullptr ? types.type_of(*output).dtype : DType::kUndefined;
      if (dtype == DType::kFloat16 || dtype == DType::kBfloat16) return dtype;
    }
  }
  return DType::kFloat32;
}

class Measurer {
 public:
  Measurer(std::span<const Runner> runners, const metrics::Task& task, const metrics::Examples& examples,
           const metrics::Scorer& scorer)
      : runners_(runners),
        model_(runners[0].model),
        task_(task),
        examples_(examples.all),
        scorer_(scorer),
        measured_(runners.size()) {}

  std::vector<Measurement> run() {
    Progress progress("measuring the quality", std::ssize(examples_) * std::ssize(runners_));
    for (size_t next = 0; next < examples_.size();) {
      std::vector<Prepared> batch;
      for (size_t bytes = 0; next < examples_.size() && batch.size() < kMostAtOnce && bytes < kMostBytesAtOnce;
           progress.advance()) {
        const Prepared& each = batch.emplace_back(prepare(next++));
        for (const Tensor& tensor : each.feeds | std::views::values) bytes += tensor.bytes().size();
        for (const Tensor& tensor : each.outputs)
          bytes += 5 * tensor.bytes().size();  // Two answers hold them as float64.
        add(each, each.outputs, each.answers, measured_[0]);
      }
      for (const auto [runner, measurement] : std::views::zip(runners_, measured_) | std::views::drop(1)) {
        for (const Prepared& each : batch) {
          const Example& example = examples_[each.index];
          within(runner.path.string(), [&] {
            const std::vector<Tensor> outputs = within(example.name, [&] { return runner.run(model_, each.feeds); });
            add(each, outputs, answers_of(task_, outputs, example), measurement);
          });
          progress.advance();
        }
      }
    }
    return std::move(measured_);
  }

 private:
  [[nodiscard]] Prepared prepare(size_t index) const {
    const Example& example = examples_[index];
    Prepared each{index, example.feeds()};
    for (const auto& [name, tensor] : each.feeds) {
      if (tensor.is_array() && is_float(tensor.dtype()) && !is_all_finite(tensor) && statistics_of(tensor).nans > 0)
        bad_input("{}: \"{}\" holds NaN", example.name, name);
    }
    each.outputs = within(example.name, [&] { return runners_[0].run(model_, each.feeds); });
    each.answers = answers_of(task_, each.outputs, example);
    for (const auto [row, answer] : std::views::enumerate(each.answers))
      each.truths.push_back(task_.truth(answer, example, row));
    return each;
  }

  void add(const Prepared& each, const std::vector<Tensor>& outputs, const std::vector<Answer>& answers,
           Measurement& to) const {
    const Example& example = examples_[each.index];
    const bool is_original = &outputs == &each.outputs;
    for (const auto [truth, original, got] : std::views::zip(each.truths, each.answers, answers)) {
      to.tallies.emplace_back(within(example.name, [&] { return task_.tally(truth, got); })).example = each.index;
      to.distances.push_back(is_original ? 0 : task_.distance(original, got));
    }
    if (scorer_) {
      std::vector<NamedTensor> named;
      for (const auto [value, tensor] : std::views::zip(model_.graph->outputs, outputs))
        named.push_back({value->name, tensor});
      const std::vector<double> scores = scorer_(example, named);
      to.own_scores.push_back(
          {.sums = {{0, scores.size()}, {1, std::ranges::fold_left(scores, 0.0, std::plus{})}}, .example = each.index});
    }
    to.output_errors.resize(outputs.size());
    if (is_original) return;
    for (const auto [index, sum] : std::views::enumerate(to.output_errors)) {
      if (!std::ranges::contains(task_.outputs, static_cast<size_t>(index)))
        sum += squared_error_of(each.outputs[index], outputs[index]);
    }
    if (std::ranges::contains(std::views::zip_transform(has_new_infinity, each.outputs, outputs), true))
      to.not_finite.push_back(each.index);
  }

  std::span<const Runner> runners_;
  const Model& model_;
  const metrics::Task& task_;
  const std::vector<Example>& examples_;
  const metrics::Scorer& scorer_;
  std::vector<Measurement> measured_;
};

}  // namespace

std::vector<Tensor> Runner::run(const Model& original, const TensorMap& feeds) const {
  const std::vector<Tensor> own = session->run(feeds_for(model, original, feeds));
  std::vector<Tensor> ordered;
  ordered.reserve(output_places.size());
  for (const size_t place : output_places) ordered.push_back(own.at(place));
  return ordered;
}

std::string usual_spec_for(const Model& copy) {
  return narrowest_float_in(copy) == DType::kFloat32 ? engines::default_engine().name : engines::simulator().name;
}

std::unique_ptr<engines::Engine> engine_for_layers(const Model& copy, const engines::TimeLimits& limits) {
  return engines::open(
      {(narrowest_float_in(copy) == DType::kBfloat16 ? engines::simulator() : engines::default_engine()).name}, limits);
}

std::vector<Runner> start_runners(const Options& options, std::vector<Finding>& findings) {
  std::vector<Path> paths{options.model};
  paths.append_range(options.copies);
  for (const std::string& spec : options.engines)
    engines::require_fit_for(engines::Purpose::kQuantize, engines::Spec::parse(spec));
  std::vector<Runner> runners;
  for (const Path& path : paths) {
    const Progress progress("loading " + path.string());
    const Model model = io::load_in_order(path, &findings);
    const std::vector<size_t> places =
        within(path.string(), [&] { return output_places(model, runners.empty() ? model : runners[0].model); });
    for (const std::string& spec : options.engines.empty() ? std::vector{usual_spec_for(model)} : options.engines) {
      Runner& runner =
          runners.emplace_back(path, model, spec, engines::open(engines::Spec::parse(spec), options.limits));
      runner.session = within(path.string(), [&] { return runner.engine->load(runner.model); });
      runner.output_places = places;
    }
  }
  return runners;
}

void Measurement::append(Measurement other, size_t offset) {
  for (auto* list : {&other.tallies, &other.own_scores}) {
    for (metrics::Tally& tally : *list) tally.example += offset;
  }
  tallies.append_range(other.tallies | std::views::as_rvalue);
  own_scores.append_range(other.own_scores);
  distances.append_range(other.distances);
  for (const size_t example : other.not_finite) not_finite.push_back(example + offset);
  output_errors.resize(other.output_errors.size());
  std::ranges::transform(output_errors, other.output_errors, output_errors.begin(), std::plus{});
}

std::vector<Measurement> measure(std::span<const Runner> runners, const metrics::Task& task,
                                 const metrics::Examples& examples, const metrics::Scorer& scorer) {
  return Measurer(runners, task, examples, scorer).run();
}

}  // namespace assay::evaluate
