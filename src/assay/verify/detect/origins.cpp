#include "assay/verify/detect/origins.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/io/provenance.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/statistics.h"

namespace assay::verify {
namespace {

constexpr std::array kNouns{"NaN", "infinity", "tensor of zeros"};
constexpr std::array kRules{Rule::kFirstNan, Rule::kFirstInfinity, Rule::kFirstZeros};
constexpr size_t kMostInputsShown = 3;

std::array<bool, 3> kinds_in(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return {};
  const double size = kernels::mean_of(tensor, [](const kernels::Vec& x) { return abs(x); });
  if (std::isfinite(size)) return {false, false, size == 0 && tensor.size() > 1};
  const Statistics s = statistics_of(tensor);
  return {s.nans > 0, s.infinities > 0, false};
}

std::string place_of(const Value& value) {
  if (is_constant(value)) return text("the constant \"{}\"", value.name);
  return value.producer() != nullptr ? describe(*value.producer()) : text("the input \"{}\"", value.name);
}

}  // namespace

const Origins::Beginnings& Origins::beginnings_of(const Value& value, const interp::Frame& frame) {
  const auto [entry, is_new] = beginnings_.try_emplace(&value);
  if (!is_new || (value.producer() != nullptr && !is_constant(value))) return entry->second;
  for (auto [beginning, has] : std::views::zip(entry->second, kinds_in(frame.get(value).values)))
    beginning = has ? &value : nullptr;
  return entry->second;
}

void Origins::see(const Value& output, const Tensor& tensor, const interp::Frame& frame) {
  const std::array kinds = kinds_in(tensor);
  if (!std::ranges::contains(kinds, true)) return;
  const std::vector<const Value*> inputs = output.producer()->dependencies();
  Beginnings own{};
  for (const Kind kind : {kNan, kInfinity, kZeros}) {
    if (!kinds.at(kind)) continue;
    // Zeros that are added, or shifted in, are not what makes a result zero; so computed ones come first.
    for (const bool takes_constants : {false, true}) {
      for (const Value* input : inputs) {
        const bool counts = takes_constants ? kind != kZeros : !is_constant(*input);
        if (counts && own.at(kind) == nullptr) own.at(kind) = beginnings_of(*input, frame).at(kind);
      }
    }
    if (own.at(kind) == nullptr) own.at(kind) = &output;
  }
  beginnings_[&output] = own;
  if (first_nan_ == nullptr) first_nan_ = own[kNan];
  if (!std::ranges::contains(own, &output)) return;

  std::vector<std::string> parts;
  for (const Value* input : inputs | std::views::take(kMostInputsShown)) {
    const Statistics s = statistics_of(frame.get(*input).values);
    const Value* infinity = beginnings_of(*input, frame)[kInfinity];
    if (infinity != nullptr) {
      parts.push_back(
          text("\"{}\" has an infinity{}", input->name, infinity != input ? " from " + place_of(*infinity) : ""));
    } else if (s.finite > 0) {
      parts.push_back(s.min == s.max ? text("\"{}\" is {:.4g}", input->name, s.min)
                                     : text("\"{}\" is from {:.4g} to {:.4g}", input->name, s.min, s.max));
    }
  }
  if (!parts.empty()) circumstances_[&output] = "of its inputs, " + join(parts, "; ");
}

void Origins::report(const Graph& graph, Evidence& evidence, numerics::Baseline& baseline) const {
  const std::vector<Value*>& outputs = graph.outputs;
  for (const Kind kind : {kNan, kInfinity, kZeros}) {
    std::vector<std::pair<const Value*, std::vector<size_t>>> reached;
    std::unordered_map<const Value*, size_t> places;
    const auto outputs_from = [&](const Value* origin) -> std::vector<size_t>& {
      const auto [place, is_new] = places.emplace(origin, reached.size());
      if (is_new) reached.push_back({origin, {}});
      return reached[place->second].second;
    };
    if (kind == kNan && first_nan_ != nullptr) outputs_from(first_nan_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto found = beginnings_.find(outputs[i]);
      const Value* origin = found != beginnings_.end() ? found->second.at(kind) : nullptr;
      if (origin != nullptr) outputs_from(origin).push_back(i);
    }
    for (const auto& [origin, indices] : reached) report(kind, *origin, indices, graph, evidence, baseline);
  }
}

void Origins::report(Kind kind, const Value& origin, const std::vector<size_t>& outputs, const Graph& graph,
                     Evidence& evidence, numerics::Baseline& baseline) const {
  const Node* node = is_constant(origin) ? nullptr : origin.producer();
  std::vector<std::string> names;
  for (const size_t i : outputs) names.push_back(text("\"{}\"", graph.outputs[i]->name));
  const std::string reach = names.empty()
                                ? "it reaches no output"
                                : text("it reaches the output{} {}", names.size() > 1 ? "s" : "", abridge(names));

  // A finding that is about the same node says more.
  for (Finding& finding : evidence.findings) {
    const bool is_cause = finding.severity == Severity::kError || (finding.rule == Rule::kOverflow && kind != kZeros);
    if (node == nullptr || !is_cause || !std::ranges::contains(finding.nodes, node->label)) continue;
    const std::string line = text("the first {} comes from here, and {}", kNouns.at(kind), reach);
    if (!std::ranges::contains(finding.details, line)) finding.details.push_back(line);
    return;
  }
  const std::vector<std::string> nodes = node != nullptr ? std::vector{node->label} : std::vector<std::string>();
  if (evidence.has(origin.name, {.rule = kRules.at(kind), .severity = Severity::kWarning, .nodes = nodes})) return;

  const auto is_in_truth = [&](size_t i) { return kinds_in(baseline.truth()->at(i).rounded()).at(kind); };
  const bool is_absent = !outputs.empty() && baseline.truth() && std::ranges::none_of(outputs, is_in_truth);
  Finding finding{.rule = kRules.at(kind),
                  .severity = is_absent || (kind == kNan && !outputs.empty()) ? Severity::kWarning : Severity::kNote,
                  .nodes = nodes,
                  .tensor = origin.name,
                  .message = text("the first {} comes from {}", kNouns.at(kind), place_of(origin)),
                  .details = {reach},
                  .help = "the model or its inputs are the cause, not the engine"};
  if (circumstances_.contains(&origin)) finding.details.push_back(circumstances_.at(&origin));
  if (node != nullptr) finding.sources = io::sources_of({&node, 1});
  if (is_absent) {
    finding.details.emplace_back("the node is right on the inputs that it got, and in float64 the outputs have none");
    finding.help = has_errors(evidence.findings)
                       ? "the engine is the cause, most likely through a wrong node before this one"
                       : "the model needs more range or precision than it is run in; keep the nodes before this one in "
                         "a wider type";
  } else if (node != nullptr && evidence.is_unjudged(*node)) {
    finding.help = "that node was not judged, so the model or the engine may be the cause";
  }
  evidence.add(origin.name, std::move(finding));
}

}  // namespace assay::verify
