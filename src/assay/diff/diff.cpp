#include "assay/diff/diff.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/diff/scopes.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/limits.h"
#include "assay/inputs/samples.h"
#include "assay/interp/evaluate.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/ir/copier.h"
#include "assay/ir/downstream.h"
#include "assay/ir/functions.h"
#include "assay/ir/unused.h"
#include "assay/scenario/scenario.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::diff {
namespace {

// A sample at large sizes may take about ten seconds.
constexpr double kWorkOfLargeSample = 1e11;

// The values that depend on a random node, or on one that the reference cannot compute.
std::unordered_set<const Value*> uncomparable_values(const Side& side) {
  interp::Frame frame(*side.model.graph, side.feeds);
  return values_after(*side.model.graph, [&](const Node& node) {
    try {
      if (interp::is_random(node, side.model)) return true;
      frame.finish(node, interp::evaluate(node, frame, {side.model}));
      return false;
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return true;
    }
  });
}

Model with_only(const Model& model, const std::vector<std::string>& outputs) {
  Model part = with_outputs(model, {});
  std::vector<Value*> kept;
  for (const std::string& name : outputs) kept.push_back(*std::ranges::find(part.graph->outputs, name, &Value::name));
  part.graph->outputs = kept;
  remove_dead_nodes(*part.graph);
  return part;
}

// Where A itself has no result for an edge value, B may give anything.
bool has_finite_outputs(const Model& model, const TensorMap& feeds) {
  try {
    return std::ranges::all_of(interp::run_reference(model, feeds), [](const Estimate& output) {
      if (!is_float(output.dtype)) return true;
      const Statistics statistics = statistics_of(output.rounded());
      return statistics.nans + statistics.infinities == 0;
    });
  } catch (const Error&) {
    return false;
  }
}

class Differ {
 public:
  Differ(const Options& options, const Model& a, const Model& b)
      : options_(options),
        accepted_(options.accepted),
        collector_(accepted_, options.reproducers),
        a_(inline_functions(a)),
        b_(inline_functions(b)),
        interface_(*a_.graph, *b_.graph) {}

  Report report() {
    const Stopwatch stopwatch;
    structure_ = compare_structure(a_, b_, interface_);
    Report report{.a = options_.a,
                  .b = options_.b,
                  .nodes_a = std::ssize(a_.graph->nodes()),
                  .nodes_b = std::ssize(b_.graph->nodes()),
                  .is_identical = structure_.is_identical,
                  .changes = structure_.all_changes()};
    std::vector<Finding>& findings = collector_.findings;
    if (!structure_.is_identical || !options_.inputs.path.empty()) {
      const std::vector<inputs::Sample> samples = scenario::find_samples(a_, options_.inputs);
      if (!structure_.is_identical) compare_on_all(samples, report.samples);
    }
    remove_repeats(findings);
    accepted_.apply(findings);
    findings.append_range(accepted_.finish());
    Coverage& coverage = collector_.coverage;
    for (const Finding& finding : findings) coverage.enter(finding);
    rank_and_merge(findings);
    report.verdict = coverage.verdict();
    report.is_excused = coverage.is_excused();
    report.findings = findings;
    report.seconds = stopwatch.seconds();
    return report;
  }

 private:
  // The further samples are made only if the others show no difference.
  void compare_on_all(const std::vector<inputs::Sample>& samples, std::vector<std::string>& names) {
    const auto compare_if_open = [&](const inputs::Sample& sample) {
      if (collector_.has_unaccepted_error()) return;
      TensorMap feeds = sample.load(collector_.findings);
      if (sample.is_further && !refusals_of_b(feeds).empty()) return;
      names.push_back(sample.name);
      const size_t known = collector_.findings.size();
      compare_on(std::move(feeds));
      for (Finding& finding : collector_.findings | std::views::drop(known)) {
        if (samples.size() > 1 || sample.is_further) finding.details.push_back("first seen on " + sample.name);
      }
    };
    std::ranges::for_each(samples, compare_if_open);
    if (collector_.has_unaccepted_error()) return;
    std::ranges::for_each(scenario::further_samples(a_, b_, options_.inputs), compare_if_open);
    if (const auto large = collector_.has_unaccepted_error() ? std::nullopt : large_sample()) compare_if_open(*large);
    collector_.counts_only_errors = true;
    for (const inputs::Sample& sample :
         collector_.has_unaccepted_error() ? std::vector<inputs::Sample>() : unusual_samples(samples[0])) {
      if (has_finite_outputs(a_, sample.load(collector_.findings))) compare_if_open(sample);
    }
    collector_.counts_only_errors = false;
    comparer_.finish();
  }

  // Only the limits of edited nodes need to be reached, but routes decide which nodes get any data.
  [[nodiscard]] std::optional<inputs::Sample> large_sample() const {
    std::unordered_set<const Node*> kept;
    for (const auto& [node, twin] : structure_.twins) {
      if (twin.is_alike && !inputs::routes_data(*node)) kept.insert({node, twin.node});
    }
    int64_t size = 0;
    for (const Model* model : {&a_, &b_}) {
      Group edited(std::from_range, all_nodes(*model->graph));
      std::erase_if(edited, [&](const Node* node) { return kept.contains(node); });
      size = std::max(size, inputs::size_that_reaches(*model, edited));
    }
    return inputs::large_sample(a_, options_.inputs, size, kWorkOfLargeSample);
  }

  // Edge values, and the values that suit B where it makes other use of an input than A.
  [[nodiscard]] std::vector<inputs::Sample> unusual_samples(const inputs::Sample& first) const {
    std::vector<inputs::Sample> samples;
    std::vector<Finding> ignored;
    std::vector<TensorMap> known;
    const auto add = [&](std::optional<inputs::Sample> sample, std::string_view suffix) {
      if (!sample || std::ranges::contains(known, sample->load(ignored))) return;
      known.push_back(sample->load(ignored));
      sample->name += suffix;
      sample->is_further = true;
      samples.push_back(*sample);
    };
    add(inputs::edge_sample(a_, options_.inputs), "");
    const auto is_alike = [](const auto& pair) {
      return pair.first != nullptr && pair.second != nullptr && pair.first->name == pair.second->name &&
             pair.first->type == pair.second->type;
    };
    if (!options_.inputs.path.empty() || options_.inputs.given || options_.inputs.scenario.asks_for_steps() ||
        !std::ranges::all_of(interface_.inputs, is_alike))
      return samples;
    known.push_back(first.load(ignored));
    add(inputs::find_samples(b_, options_.inputs)[0], " for B");
    add(inputs::edge_sample(b_, options_.inputs), " for B");
    return samples;
  }

  void interface_differs(const std::string& tensor, const std::string& message) {
    collector_.add({.rule = Rule::kDifferentInterface,
                    .tensor = tensor,
                    .message = message,
                    .help = "a program that was written for A cannot use B as it is"});
  }

  // Each input of B that A's sample cannot fill, with the reason.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> refusals_of_b(const TensorMap& feeds) const {
    std::vector<std::pair<std::string, std::string>> refusals;
    const std::map<std::string, Type> types = inputs::apply_shapes(*b_.graph, {});
    for (const auto& [x, y] : interface_.inputs) {
      if (y == nullptr || !types.contains(y->name)) continue;
      try {
        std::vector<Finding> ignored;
        const bool is_given = x != nullptr && feeds.at(x->name).dtype() != DType::kNone;
        if (!is_given && !y->type.is_optional) bad_input("the input \"{}\" is missing", y->name);
        if (is_given) inputs::adapt(y->name, feeds.at(x->name), types.at(y->name), ignored);
      } catch (const Error& error) {
        if (error.cause() != Cause::kBadInput) throw;
        refusals.emplace_back(y->name, error.what());
      }
    }
    return refusals;
  }

  // Where B takes a narrower type, both get the numbers that it can hold.
  TensorMap feeds_for_b(TensorMap& feeds) {
    io::TensorSet given;
    for (const auto& [x, y] : interface_.inputs) {
      if (x != nullptr && y != nullptr && feeds.at(x->name).dtype() != DType::kNone)
        given.push_back({y->name, feeds.at(x->name)});
    }
    std::vector<Finding> ignored;
    TensorMap other = inputs::bind(*b_.graph, inputs::apply_shapes(*b_.graph, {}), given, ignored);
    for (const auto& [x, y] : interface_.inputs) {
      if (x == nullptr || y == nullptr || !is_float(feeds.at(x->name).dtype())) continue;
      feeds[x->name] = convert(other.at(y->name), feeds.at(x->name).dtype()).reshaped(feeds.at(x->name).dims());
    }
    return other;
  }

  void compare_on(TensorMap feeds) {
    for (const auto& [x, y] : interface_.outputs) {
      if (y == nullptr) interface_differs(x->name, text("B does not have the output \"{}\"", x->name));
    }
    if (const auto refusals = refusals_of_b(feeds); !refusals.empty()) {
      // Each is reported, so that one which is accepted hides no other.
      for (const auto& [input, reason] : refusals) interface_differs(input, "B does not take A's inputs: " + reason);
      if (!collector_.has_unaccepted_error()) collector_.add_unjudged("", "B does not take A's inputs");
      return;
    }
    const TensorMap other_feeds = feeds_for_b(feeds);
    const Side a{a_, feeds};
    const Side b{b_, other_feeds};
    const std::string obstacle = try_to_compare(a, b, structure_);
    if (!obstacle.empty()) compare_the_rest(a, b, obstacle);
  }

  // Returns why the models could not be compared, or empty if they were.
  std::string try_to_compare(const Side& a, const Side& b, const Structure& structure) {
    try {
      if (!comparer_.compare(a, b, structure))
        return "the models' random nodes differ, or draw from what they are given, so they cannot get the same numbers";
      return {};
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnsupported) throw error.within(options_.a.string());
      return text("the reference stops at {}", error.what());
    }
  }

  // An output that cannot be compared must not hide a difference in another.
  void compare_the_rest(const Side& a, const Side& b, const std::string& obstacle) {
    if (interface_.outputs.size() == 1) return collector_.add_unjudged("", obstacle);
    const std::unordered_set<const Value*> lost_in_a = uncomparable_values(a);
    const std::unordered_set<const Value*> lost_in_b = uncomparable_values(b);
    std::vector<std::string> own;
    std::vector<std::string> others;
    std::vector<std::string> lost;
    for (const auto& [x, y] : interface_.outputs) {
      if (x == nullptr || y == nullptr) continue;
      if (lost_in_a.contains(x) || lost_in_b.contains(y)) {
        lost.push_back(x->name);
      } else {
        own.push_back(x->name);
        others.push_back(y->name);
      }
    }
    if (own.empty()) return collector_.add_unjudged("", obstacle);
    const Model rest_a = with_only(a_, own);
    const Model rest_b = with_only(b_, others);
    const Structure structure = compare_structure(rest_a, rest_b, Interface(*rest_a.graph, *rest_b.graph));
    if (!try_to_compare({rest_a, a.feeds}, {rest_b, b.feeds}, structure).empty())
      return collector_.add_unjudged("", obstacle);
    for (const std::string& name : lost) collector_.add_unjudged(name, obstacle);
  }

  const Options& options_;
  io::Accepted accepted_;
  Collector collector_;
  Model a_, b_;
  Interface interface_;
  Structure structure_;
  ScopeComparer comparer_{a_, b_, collector_};
};

}  // namespace

Report diff(const Options& options, const Model& a, const Model& b) { return Differ(options, a, b).report(); }

Report diff(const Options& options) {
  const Model a = io::load_in_order(options.a);
  return diff(options, a, io::load_in_order(options.b));
}

}  // namespace assay::diff
