#include "assay/diff/diff.h"

#include <algorithm>

#include "assay/base/progress.h"
#include "assay/diff/findings.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/samples.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/io/test_data.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/tensor/elements.h"
#include "assay/verify/baseline.h"
#include "assay/verify/part_judge.h"

namespace assay::diff {
namespace {

using verify::Baseline;

constexpr size_t kNoisyRuns = 3;
constexpr size_t kMostPartings = 8;
constexpr double kCloseUnits = 4;  // roundings, within which outputs need no bars

bool has_half_weights(const Model& model) {
  return std::ranges::any_of(model.graph->values(), [](const auto& value) {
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

class Differ {
 public:
  Differ(const Options& options, const Model& a, const Model& b)
      : options_(options),
        accepted_(options.accepted),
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
                  .changes = structure_.changes};
    if (!structure_.is_identical || !options_.inputs.path.empty()) {
      const std::vector<inputs::Sample> samples = inputs::find_samples(a_, options_.inputs);
      for (const inputs::Sample& sample : samples) {
        if (structure_.is_identical || has_errors(findings_)) break;
        report.samples.push_back(sample.name);
        const size_t known = findings_.size();
        compare_on(sample.load(findings_));
        for (size_t i = known; samples.size() > 1 && i < findings_.size(); ++i)
          findings_[i].details.push_back("first seen on " + sample.name);
      }
    }
    remove_repeats(findings_);
    accepted_.apply(findings_);
    findings_.append_range(accepted_.finish());
    const auto leaves_open = [](const Finding& finding) { return finding.rule == "output-not-judged"; };
    report.verdict = std::ranges::any_of(findings_, leaves_open) ? verify::Verdict::kIncomplete : verify::Verdict::kOk;
    if (has_errors(findings_)) report.verdict = verify::Verdict::kWrong;
    report.findings = findings_;
    report.seconds = stopwatch.seconds();
    return report;
  }

 private:
  void interface_differs(const std::string& tensor, const std::string& message) {
    findings_.push_back({.rule = "different-interface",
                         .tensor = tensor,
                         .message = message,
                         .help = "a program that was written for A cannot use B as it is"});
  }

  void unjudged(const std::string& output, const std::string& reason) {
    findings_.push_back(
        {.rule = "output-not-judged",
         .severity = Severity::kWarning,
         .tensor = output,
         .message = output.empty() ? "the outputs could not be compared"
                                   : text("the output \"{}\" could not be compared", output),
         .details = {reason},
         .help = "`assay run` gives each model's outputs on a real engine, and `assay compare` their distance"});
  }

  // Where B takes a narrower type, both get the numbers that it can hold.
  std::optional<TensorMap> feeds_for_b(TensorMap& feeds) {
    io::TensorSet given;
    for (const auto& [x, y] : interface_.inputs) {
      if (x != nullptr && y != nullptr && feeds.at(x->name).dtype() != DType::kNone)
        given.push_back({y->name, feeds.at(x->name)});
    }
    try {
      std::vector<Finding> ignored;
      TensorMap other = inputs::bind(*b_.graph, inputs::apply_shapes(*b_.graph, {}), given, ignored);
      for (const auto& [x, y] : interface_.inputs) {
        if (x == nullptr || y == nullptr || !is_float(feeds.at(x->name).dtype())) continue;
        feeds[x->name] = convert(other.at(y->name), feeds.at(x->name).dtype()).reshaped(feeds.at(x->name).dims());
      }
      return other;
    } catch (const Error& error) {
      if (error.cause() != Cause::kBadInput) throw;
      interface_differs("", text("B does not take A's inputs: {}", error.what()));
      return std::nullopt;
    }
  }

  // Both models get A's random numbers, in the order of their nodes.
  bool share_draws(Side& a, Side& b) {
    const std::vector<const Value*> own = interp::draws_in(a_);
    const std::vector<const Value*> others = interp::draws_in(b_);
    if (own.empty() && others.empty()) return true;
    const auto is_shared = [&](const Value* draw) {
      const auto is_its = [&](const Change& change) {
        return change.a == draw->producer()->label && change.kind != Change::Kind::kRenamed;
      };
      return draw->producer()->op_type.starts_with("Random") && std::ranges::none_of(structure_.changes, is_its);
    };
    if (own.size() != others.size() || !std::ranges::all_of(own, is_shared)) {
      unjudged(
          "", "the models' random nodes differ, or draw from what they are given, so they cannot get the same numbers");
      return false;
    }
    const TensorMap feeds = a.feeds;
    interp::run_reference(a_, feeds, {}, [&](const Value& value, Estimate& result) {
      const auto index = std::ranges::find(own, &value) - own.begin();
      if (index < std::ssize(own))
        result = Estimate(a.feeds[value.name] = b.feeds[others[index]->name] = result.rounded());
    });
    return true;
  }

  void compare_on(TensorMap feeds) {
    const std::optional<TensorMap> other_feeds = feeds_for_b(feeds);
    if (!other_feeds) return;
    Side a{a_, feeds};
    Side b{b_, *other_feeds};
    try {
      if (share_draws(a, b)) compare_outputs(a, b);
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnsupported) throw error.within(options_.a.string());
      unjudged("", text("the reference stops at {}", error.what()));
    }
  }

  void compare_outputs(const Side& a, const Side& b) {
    std::optional<verify::Truth> truth_a;
    std::optional<verify::Truth> truth_b;
    Baseline of_a(a_, a.feeds, profile_, truth_a);
    Baseline of_b(b_, b.feeds, profile_, truth_b);
    if (!of_a.truth()) throw Error(of_a.truth().error());
    if (!of_b.truth() && of_b.truth().error().cause() != Cause::kInvalidModel)
      throw of_b.truth().error().within("B's node");

    Pairs different;
    Pairs doubtful;
    std::vector<std::string> lines;
    if (!of_b.truth()) lines.push_back(text("B cannot run on these inputs: {}", of_b.truth().error().what()));
    for (const auto& [x, y] : interface_.outputs) {
      if (y == nullptr) interface_differs(x->name, text("B does not have the output \"{}\"", x->name));
      if (x == nullptr || y == nullptr) continue;
      const std::string line = of_b.truth() ? difference_at(x, y, of_a, of_b) : "";
      if (!line.empty()) lines.push_back(text("output \"{}\": {}", x->name, line));
      if (!line.empty() || !of_b.truth()) different.emplace_back(x, y);
      if (line.empty() && of_b.truth() && quantizers_a_ > 0 && !is_close_at(x, y, of_a, of_b))
        doubtful.emplace_back(x, y);
    }
    // One flip in a quantised model leads to many, so its outputs' bars would hide a real difference.
    if (!different.empty() || !doubtful.empty()) locate(a, b, different.empty() ? doubtful : different, lines);
  }

  bool is_close_at(const Value* x, const Value* y, Baseline& of_a, Baseline& of_b) const {
    const Estimate& own = of_a.truth()->at(places_a_.at(x));
    return verify::is_close(of_b.truth()->at(places_b_.at(y)).values, own.values, Rounding(profile_, own.dtype),
                            kCloseUnits);
  }

  // Empty if rounding explains it.
  std::string difference_at(const Value* x, const Value* y, Baseline& of_a, Baseline& of_b) {
    Estimate expected = of_a.truth()->at(places_a_.at(x));
    Estimate other = of_b.truth()->at(places_b_.at(y));
    const bool are_floats = is_float(expected.dtype) && is_float(other.dtype);
    if (expected.dtype != other.dtype && !are_floats)
      return text("it is {} in A, and {} in B", expected.dtype, other.dtype);
    if (is_close_at(x, y, of_a, of_b)) return {};

    const Tensor got = are_floats ? convert(other.values, expected.dtype) : other.rounded();
    const Rounding rounding = verify::rounding_of(expected, profile_);

    const auto agrees = [&] { return verify::compare(expected, got, rounding).is_right(); };
    for (size_t run = 0; run < kNoisyRuns && got.dims() == expected.dims() && !agrees(); ++run) {
      of_a.widen_by_noise(expected, places_a_.at(x), run);
      if (run + 1 == kNoisyRuns) verify::widen_to_largest_flip(expected, a_.graph->nodes());
    }
    if (!agrees() && are_floats && got.dims() == expected.dims() && is_b_narrower_) {
      const Estimate own = expected;
      for (size_t run = 0; run < kNoisyRuns; ++run) of_b.widen_by_noise(other, places_b_.at(y), run);
      if (other.variance) expected.variance = other.variance;
      if (agrees()) note_precision(*x, own, got);
    }
    if (!agrees()) return difference_of(expected, got)[0];
    if (quantizers_a_ == 0 && verify::is_blind(expected, got, expected.values)) {
      unjudged(x->name, "rounding alone can change it entirely");
    }
    return {};
  }

  void note_precision(const Value& output, const Estimate& own, const Tensor& got) {
    findings_.push_back({.rule = "narrower-model",
                         .severity = Severity::kWarning,
                         .tensor = output.name,
                         .message = text("the output \"{}\" agrees only as far as B's 16-bit types allow", output.name),
                         .details = difference_of(own, got),
                         .help = "`assay verify` on B says whether it overflows"});
  }

  void locate(const Side& a, const Side& b, const Pairs& different, const std::vector<std::string>& lines) {
    std::vector<Parting> partings;
    std::string help = "no one node stands out, so look through the changes in structure";
    try {
      partings = find_partings(a, b, interface_, different, kMostPartings, !lines.empty());
    } catch (const Error& error) {
      if (error.cause() != Cause::kUnavailable) throw;
      help = "the tensors of both models do not fit in memory; smaller inputs would show where they part";
      if (lines.empty()) unjudged(different[0].first->name, help);
    }
    if (partings.empty() && !lines.empty()) {
      findings_.push_back({.rule = "different-output",
                           .tensor = different[0].first->name,
                           .message = "the outputs differ by more than rounding explains",
                           .details = lines,
                           .help = help});
    }
    for (const Parting& parting : partings) {
      Finding& finding = findings_.emplace_back(finding_on(parting, structure_.changes));
      if (&parting == partings.data()) {
        for (const std::string& line : lines)
          finding.effects.push_back({.change = NAN,
                                     .rounding = NAN,
                                     .text = (partings.size() > 1 ? "with the partings below, " : "") + line});
      }
      if (&parting == &partings.back() && partings.size() == kMostPartings)
        finding.details.emplace_back("there may be more after it, which were not looked for");
      if (options_.reproducers.empty()) continue;
      try {
        write_reproducer(parting, a_, b_, io::fresh_test_folder(options_.reproducers, finding.nodes[0], folders_),
                         finding);
      } catch (const Error& error) {
        finding.details.push_back(text("no reproducer was written: {}", error.what()));
      }
    }
  }

  const Options& options_;
  io::Accepted accepted_;
  Model a_, b_;
  std::unordered_map<const Value*, size_t> places_a_ = places_of_outputs(a_), places_b_ = places_of_outputs(b_);
  int64_t quantizers_a_ = quantizers_in(a_);
  bool is_b_narrower_ = has_half_weights(b_) && !has_half_weights(a_) && quantizers_in(b_) <= quantizers_a_;
  Interface interface_;
  Profile profile_;
  Structure structure_;
  std::vector<Finding> findings_;
  TakenNames folders_;
};

}  // namespace

Report diff(const Options& options, const Model& a, const Model& b) { return Differ(options, a, b).report(); }

Report diff(const Options& options) {
  const Model a = io::load_in_order(options.a);
  return diff(options, a, io::load_in_order(options.b));
}

}  // namespace assay::diff
