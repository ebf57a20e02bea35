#include "assay/diff/trace.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <unordered_set>

#include "assay/base/error.h"
#include "assay/interp/reference.h"
#include "assay/io/provenance.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/statistics.h"

namespace assay::diff {
namespace {

// A tensor matches within so many times the error that rounding noise causes there.
constexpr double kSlack = 8;
// A fused node may carry the name of any of the first this many modules that it replaces.
constexpr size_t kLongestFusion = 3;
constexpr size_t kMostNodesNamed = 16;

bool lies_in(const std::string& module, const std::string& outer) {
  return outer.empty() || module == outer || module.starts_with(outer + ".");
}

struct Entry {
  Tensor tensor, sample;
  bool is_matched = false;
  // The model's nearest tensor of that shape, among those that this module's nodes make.
  const Value* counterpart = nullptr;
  double distance = INFINITY, noise = 0;
};

class TraceMatcher {
 public:
  TraceMatcher(const Model& model, const TensorMap& feeds, const Trace& trace)
      : trace_(trace), entries_(trace.records.size()) {
    const io::TensorSet tensors = io::load_tensors(trace.tensors).at(0);
    for (const auto& [name, tensor] : tensors) {
      const auto index = static_cast<size_t>(parse_unsigned(name).value_or(0));
      entries_.at(index) = {tensor, sample_of(tensor)};
      by_size_[tensor.size()].push_back(index);
    }
    const auto run = [&](const ops::RoundingMode& rounding_mode, const interp::Observer& observe) {
      try {
        interp::run_reference(model, feeds, rounding_mode, [&](const Value& value, Estimate& result) {
          if (is_comparable(result)) observe(value, result);
        });
      } catch (const Error& error) {
        if (error.cause() != Cause::kInvalidModel) throw;  // Else nothing matches from that node on.
      }
    };
    Random random(0);
    run({ops::RoundingMode::Kind::kNoise, &profile_, &random},
        [&](const Value& value, const Estimate& result) { noisy_[&value] = sample_of(result.values); });
    run({}, [&](const Value& value, const Estimate& result) { compare(value, result); });
  }

  // The records that lead to the given outputs, and that have no match in the model, nor any downstream of them.
  [[nodiscard]] std::vector<size_t> wrong_records(std::span<const size_t> outputs) const {
    std::vector<bool> is_excused(entries_.size());
    std::vector<bool> leads(entries_.size());
    std::vector<size_t> wrong;
    for (size_t i = entries_.size(); i-- > 0;) {
      const Trace::Record& record = trace_.records[i];
      const bool is_output = std::ranges::find_first_of(record.outputs, outputs) != record.outputs.end();
      // A tensor of one value, such as a dead ReLU gives, would match after any fault.
      const Statistics s = statistics_of(entries_[i].sample);
      const bool proves = entries_[i].is_matched && !is_output && is_float(entries_[i].tensor.dtype()) && s.max > s.min;
      const bool counts = (leads[i] || is_output) && !is_excused[i] && (!entries_[i].is_matched || is_output);
      if (counts) wrong.push_back(i);
      for (const size_t parent : record.parents) {
        if (is_excused[i] || proves) is_excused.at(parent) = true;
        if (counts) leads.at(parent) = true;
      }
    }
    std::ranges::reverse(wrong);
    return wrong;
  }

  [[nodiscard]] const Entry& entry(size_t index) const { return entries_[index]; }
  [[nodiscard]] bool is_matched(const Value& value) const { return matched_.contains(&value); }

 private:
  [[nodiscard]] bool is_comparable(const Estimate& result) const {
    return result.values.is_array() && is_numeric(result.dtype) && by_size_.contains(result.values.size());
  }

  void compare(const Value& value, const Estimate& result) {
    const Tensor sample = sample_of(result.values);
    const Tensor& noisy = noisy_[&value];
    double noise =
        noisy.size() == sample.size() && noisy ? relative_distance(sample, noisy) / ops::RoundingMode::kAmplitude : 0;
    noise = is_float(result.dtype) && std::isfinite(noise) ? noise + Rounding(profile_, result.dtype).unit : 0;
    const std::optional<Source> source = io::source_of(*value.producer());
    for (const size_t index : by_size_.at(result.values.size())) {
      Entry& entry = entries_[index];
      const double roughly = relative_distance(entry.sample, sample);
      const bool may_match = roughly <= 4 * kSlack * noise;
      const bool may_stand_for = entry.tensor.dims() == result.dims() && source &&
                                 lies_in(source->module, trace_.records[index].source.module);
      if (!may_match && !(may_stand_for && (entry.counterpart == nullptr || roughly < 2 * entry.distance))) continue;
      const double distance = relative_distance(entry.tensor, result.values);
      if (distance <= kSlack * noise) {
        entry.is_matched = true;
        matched_.insert(&value);
      }
      if (may_stand_for && (entry.counterpart == nullptr || distance <= entry.distance))
        std::tie(entry.counterpart, entry.distance, entry.noise) = std::tuple(&value, distance, noise);
    }
  }

  const Trace& trace_;
  Profile profile_;
  std::vector<Entry> entries_;
  std::map<int64_t, std::vector<size_t>> by_size_;
  std::unordered_map<const Value*, Tensor> noisy_;
  std::unordered_set<const Value*> matched_;
};

std::string subject_of(const Trace::Record& record) {
  const std::string module = record.source.module.empty() ? text("the model's own forward ({})", record.kind)
                                                          : text("{} ({})", record.source.module, record.kind);
  return record.callee.empty() ? module : text("{}, before it calls {}", module, record.callee);
}

}  // namespace

Finding first_difference(const Model& model, const TensorMap& feeds, const Trace& trace,
                         std::span<const size_t> outputs) {
  Finding finding{.rule = Rule::kExportDiffers,
                  .tensor = model.graph->outputs[outputs[0]]->name,
                  .message = "the file computes something else than PyTorch",
                  .help = "this is no rounding; the exporter has written that code wrongly"};
  if (trace.records.empty()) return finding;
  const TraceMatcher matcher(model, feeds, trace);
  const std::vector<size_t> wrong = matcher.wrong_records(outputs);
  if (wrong.empty()) return finding;

  const auto first_few = wrong | std::views::take(kLongestFusion);
  const auto named = std::ranges::find_if(first_few, [&](size_t i) { return matcher.entry(i).counterpart != nullptr; });
  const size_t index = named != first_few.end() ? *named : wrong[0];
  finding.message = text("the file first differs from PyTorch in {}", subject_of(trace.records[index]));
  finding.sources = {trace.records[index].source};
  if (index != wrong[0])
    finding.details.push_back(
        text("or in {}, which has no tensor of its own in the file", subject_of(trace.records[wrong[0]])));
  const Entry& entry = matcher.entry(index);
  if (entry.counterpart == nullptr) return finding;
  std::vector<const Node*> nodes =
      nodes_behind(std::array{entry.counterpart}, [&](const Value& value) { return matcher.is_matched(value); });
  nodes.erase(nodes.begin(), nodes.end() - std::min<ptrdiff_t>(std::ssize(nodes), kMostNodesNamed));
  finding.nodes = labels_of(nodes);
  finding.details.push_back(text("its result is off by {:.2g} of its size at {}, where rounding explains {:.1g}",
                                 entry.distance, describe(*entry.counterpart->producer()), kSlack * entry.noise));
  return finding;
}

}  // namespace assay::diff
