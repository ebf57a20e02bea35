#include "assay/diff/outputs.h"

#include <algorithm>
#include <utility>

#include "assay/diff/findings.h"
#include "assay/interp/sampling.h"
#include "assay/io/test_data.h"
#include "assay/ir/downstream.h"
#include "assay/numerics/baseline.h"
#include "assay/numerics/comparison.h"
#include "assay/tensor/elements.h"
#include "assay/verify/explain/effects.h"

namespace assay::diff {
namespace {

using numerics::Baseline;

constexpr size_t kNoisyRuns = 3;
constexpr size_t kMostDivergences = 8;
constexpr double kCloseUnits = 4;  // Outputs within this many units of roundoff agree, without computing error bars.

bool has_16_bit_floats(const Model& model) {
  return std::ranges::any_of(model.graph->values(), [](const auto& value) {
    if (const Node* node = value->producer(); node != nullptr && node->is("Cast") && node->attribute("to") != nullptr) {
      const auto* to = std::get_if<int64_t>(&node->attribute("to")->content);
      if (to != nullptr && (std::cmp_equal(*to, std::to_underlying(DType::kFloat16)) ||
                            std::cmp_equal(*to, std::to_underlying(DType::kBfloat16))))
        return true;
    }
    const DType dtype = value->constant() != nullptr ? value->constant()->dtype() : value->type.dtype;
    return is_float(dtype) && bits_of(dtype) == 16;
  });
}

int64_t quantizers_in(const Model& model) {
  return std::ranges::count_if(model.graph->nodes(),
                               [](const Node* node) { return node->op_type.contains("uantize"); });
}

std::unordered_map<const Value*, size_t> places_of_outputs(const Model& model) {
  std::unordered_map<const Value*, size_t> places;
  for (size_t i = 0; i < model.graph->outputs.size(); ++i) places.emplace(model.graph->outputs[i], i);
  return places;
}

// An accepted difference must hide no other. So while all that is found is accepted, A takes B's values where the
// models diverge, and the outputs are compared again.
class OutputComparer {
 public:
  OutputComparer(Side a, const Side& b, const OutputOptions& options, Collector& collector)
      : side_a_(std::move(a)), side_b_(b), options_(options), collector_(collector) {
    std::ranges::copy_if(interface_.outputs, std::back_inserter(open_),
                         [](const auto& pair) { return pair.first != nullptr && pair.second != nullptr; });
  }

  void run() {
    std::optional<numerics::Truth> truth_b = options_.truth_b;
    Baseline of_b(b_, side_b_.feeds, profile_, truth_b);
    for (bool is_first = true; !open_.empty(); is_first = false) {
      std::optional<numerics::Truth> truth_a;
      if (is_first) truth_a = options_.truth_a;
      Baseline of_a(a_, side_a_.feeds, profile_, truth_a);
      if (!of_a.truth() && is_first) throw Error(of_a.truth().error());
      if (!of_a.truth())
        return mark_unjudged(open_, text("A cannot go on from B's values: {}", of_a.truth().error().what()));
      if (!of_b.truth() && of_b.truth().error().cause() != Cause::kInvalidModel)
        throw of_b.truth().error().within("B's node");
      if (!find_differences(of_a, of_b) || collector_.has_unaccepted_error()) return;
    }
  }

 private:
  // Returns whether a difference was found. Each one either gives A a value of B's or removes an output from open_, so
  // the caller's loop ends.
  bool find_differences(Baseline& of_a, Baseline& of_b) {
    Pairs different;
    Pairs doubtful;
    std::vector<std::string> lines;  // one for each that is different, or one for all
    if (!of_b.truth()) lines.push_back(text("B cannot run on these inputs: {}", of_b.truth().error().what()));
    for (const auto& [x, y] : open_) {
      const std::string line = of_b.truth() ? difference_at(x, y, of_a, of_b) : "";
      const bool is_right = line.empty() && of_b.truth();
      collector_.coverage.record(Coverage::Subject::kOutput, x->name,
                                 is_right ? Coverage::State::kRight : Coverage::State::kWrong);
      if (!line.empty()) lines.push_back(text("output \"{}\": {}", x->name, line));
      if (!is_right) different.emplace_back(x, y);
      if (is_right && quantizers_a_ > 0 && !is_close_at(x, y, of_a, of_b)) doubtful.emplace_back(x, y);
    }
    // In a quantised model one flipped rounding causes many, so the outputs' error bars could hide a real difference.
    return (!different.empty() || !doubtful.empty()) && locate(different.empty() ? doubtful : different, lines);
  }

  bool is_close_at(const Value* x, const Value* y, Baseline& of_a, Baseline& of_b) const {
    const Estimate& own = of_a.truth()->at(places_a_.at(x));
    return numerics::is_close(of_b.truth()->at(places_b_.at(y)).values, own.values, Rounding(profile_, own.dtype),
                              kCloseUnits);
  }

  // Describes how an output differs, or is empty if rounding explains the difference.
  std::string difference_at(const Value* x, const Value* y, Baseline& of_a, Baseline& of_b) {
    Estimate expected = of_a.truth()->at(places_a_.at(x));
    Estimate other = of_b.truth()->at(places_b_.at(y));
    const bool are_floats = is_float(expected.dtype) && is_float(other.dtype);
    if (expected.dtype != other.dtype && !are_floats)
      return text("it is {} in A, and {} in B", expected.dtype, other.dtype);
    if (is_close_at(x, y, of_a, of_b)) return {};

    const Tensor got = are_floats ? convert(other.values, expected.dtype) : other.rounded();
    const Rounding rounding = numerics::rounding_of(expected, profile_);

    const auto agrees = [&] { return numerics::compare(expected, got, rounding).is_right(); };
    for (size_t run = 0; run < kNoisyRuns && got.dims() == expected.dims() && !agrees(); ++run) {
      of_a.widen_by_noise(expected, places_a_.at(x), run);
      if (run + 1 == kNoisyRuns) interp::widen_to_largest_flip(expected, a_.graph->nodes());
    }
    if (!agrees() && are_floats && got.dims() == expected.dims() && is_b_narrower_) {
      const Estimate own = expected;
      for (size_t run = 0; run < kNoisyRuns; ++run) of_b.widen_by_noise(other, places_b_.at(y), run);
      if (other.variance) expected.variance = other.variance;
      if (agrees()) note_precision(*x, own, got);
    }
    if (!agrees()) return difference_of(expected, got)[0];
    if (quantizers_a_ == 0 && numerics::is_inconclusive(expected, got, expected.values)) {
      collector_.add_unjudged(x->name, "rounding alone can change it entirely");
    }
    return {};
  }

  void note_precision(const Value& output, const Estimate& own, const Tensor& got) {
    collector_.add({.rule = Rule::kNarrowerModel,
                    .severity = Severity::kWarning,
                    .tensor = output.name,
                    .message = text("the output \"{}\" agrees only as far as B's 16-bit types allow", output.name),
                    .details = difference_of(own, got),
                    .help = "`assay verify` on B says whether it overflows"});
  }

  // Whether anything was found.
  bool locate(const Pairs& different, const std::vector<std::string>& lines) {
    std::vector<Divergence> divergences;
    std::string help = "no one node stands out, so look through the changes in structure";
    try {
      divergences = find_divergences(side_a_, side_b_, options_.structure, different, kMostDivergences, !lines.empty());
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnavailable) throw;
      help = "the tensors of both models do not fit in memory; smaller inputs would show where they part";
      if (lines.empty()) mark_unjudged(different, help);
    }
    std::erase_if(divergences, [&](const Divergence& divergence) { return !passed_.insert(divergence.value).second; });
    if (divergences.empty() && !lines.empty()) report_outputs(different, lines, help);
    rank(divergences);
    for (const Divergence& divergence : divergences) report_divergence(divergence, divergences, lines);
    if (collector_.has_unaccepted_error()) return true;
    for (const Divergence& divergence : divergences) continue_past(divergence);
    return !divergences.empty() || !lines.empty();
  }

  // Puts first what, taken alone, changes A's outputs the most.
  void rank(std::vector<Divergence>& divergences) {
    if (divergences.size() < 2 || !options_.are_of_models) return;
    std::vector<verify::InjectedError> errors;
    for (const Divergence& each : divergences) {
      if (each.other == nullptr || !each.in_b.is_array()) return;
      errors.push_back({each.value, each.in_a.values,
                        is_numeric(each.in_b.dtype()) ? convert(each.in_b, each.in_a.dtype) : each.in_b});
    }
    std::optional<numerics::Truth> truth;
    Baseline baseline(a_, side_a_.feeds, profile_, truth);
    const std::vector<std::vector<Effect>> effects = verify::effects_of(errors, a_, baseline, {});
    for (auto [divergence, own] : std::views::zip(divergences, effects)) divergence.impact = verify::impact_of(own);
    std::ranges::stable_sort(divergences, std::greater{}, &Divergence::impact);
  }

  // Reports the outputs in turn, up to the first that is not accepted. That finding lists the remaining ones too.
  void report_outputs(const Pairs& different, std::vector<std::string> lines, const std::string& help) {
    for (const auto& pair : different) {
      collector_.add({.rule = Rule::kDifferentOutput,
                      .tensor = pair.first->name,
                      .message = "the outputs differ by more than rounding explains",
                      .details = lines,
                      .help = help});
      if (collector_.has_unaccepted_error()) return;
      std::erase(open_, pair);
      if (lines.size() > 1) lines.erase(lines.begin());
    }
  }

  void report_divergence(const Divergence& divergence, const std::vector<Divergence>& all,
                         const std::vector<std::string>& lines) {
    const size_t place = collector_.findings.size();
    // A page hides a weight's values only if the report lists their change, which it does not for a subgraph.
    const bool shows_weights = options_.are_of_models;
    Finding* finding = options_.report_inside(divergence)
                           ? nullptr
                           : collector_.add(finding_on(divergence, options_.structure.changes, shows_weights));
    for (Finding& each : collector_.findings | std::views::drop(place)) each.impact = divergence.impact;
    if (&divergence == all.data() && options_.are_of_models && place < collector_.findings.size()) {
      for (const std::string& line : lines) {
        collector_.findings[place].effects.push_back(
            {.change = NAN, .rounding = NAN, .text = (all.size() > 1 ? "with the other partings, " : "") + line});
      }
    }
    if (finding == nullptr) return;
    if (&divergence == all.data() && all.size() == kMostDivergences && collector_.has_unaccepted_error())
      finding->details.emplace_back("there may be further partings, which were not looked for");
    if (collector_.reproducers.empty()) return;
    try {
      const Path folder = io::fresh_test_folder(collector_.reproducers, finding->nodes[0], collector_.taken_folders);
      write_reproducer(divergence, a_, b_, folder, *finding);
    } catch (const Error& error) {
      finding->details.push_back(text("no reproducer was written: {}", error.what()));
    }
  }

  void continue_past(const Divergence& divergence) {
    const Value* value = divergence.value;
    const bool can_take = divergence.other != nullptr && divergence.in_b.dims() == divergence.in_a.dims() &&
                          is_numeric(divergence.in_b.dtype()) && is_numeric(divergence.in_a.dtype);
    std::erase_if(open_, [&](const auto& pair) { return pair.first == value; });
    if (can_take) {
      side_a_.feeds[value->name] = convert(divergence.in_b, divergence.in_a.dtype);
      return;
    }
    const auto after =
        values_after(*a_.graph, [&](const Node& node) { return std::ranges::contains(node.dependencies(), value); });
    Pairs lost;
    std::ranges::copy_if(open_, std::back_inserter(lost), [&](const auto& pair) { return after.contains(pair.first); });
    mark_unjudged(lost, text("it follows the accepted difference at \"{}\", where B has no value that A can go on from",
                             value->name));
    std::erase_if(open_, [&](const auto& pair) { return after.contains(pair.first); });
  }

  void mark_unjudged(const Pairs& outputs, const std::string& reason) {
    for (const auto& pair : outputs) collector_.add_unjudged(pair.first->name, reason);
  }

  Side side_a_;
  const Side& side_b_;
  const OutputOptions& options_;
  Collector& collector_;
  const Model &a_ = side_a_.model, &b_ = side_b_.model;
  std::unordered_map<const Value*, size_t> places_a_ = places_of_outputs(a_), places_b_ = places_of_outputs(b_);
  int64_t quantizers_a_ = quantizers_in(a_);
  bool is_b_narrower_ = has_16_bit_floats(b_) && !has_16_bit_floats(a_) && quantizers_in(b_) <= quantizers_a_;
  Interface interface_{*a_.graph, *b_.graph};
  Profile profile_{.flushes_halves = false};
  Pairs open_;                               // the outputs that are still to be compared
  std::unordered_set<const Value*> passed_;  // where the models are known to diverge
};

}  // namespace

void compare_outputs(Side a, const Side& b, const OutputOptions& options, Collector& collector) {
  OutputComparer(std::move(a), b, options, collector).run();
}

}  // namespace assay::diff
