#include "assay/rewrite/check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "assay/base/random.h"
#include "assay/diff/findings.h"
#include "assay/interp/sampling.h"
#include "assay/interp/symbols.h"
#include "assay/numerics/comparison.h"
#include "assay/tensor/elements.h"

namespace assay::rewrite {
namespace {

using Nodes = std::vector<const Node*>;

enum class Values : uint8_t { kOrdinary, kEdge, kNotFinite };

// A rule looks no further back than this.
constexpr int kDeepest = 16;
constexpr int64_t kSmallSize = 9;

Tensor generated(DType dtype, const Dims& dims, Values kind, Random& random) {
  const int64_t count = count_of(dims);
  require_memory_for(byte_size(DType::kFloat64, count));
  if (!is_numeric(dtype)) unsupported("no values are generated for {}", dtype);
  if (!is_float(dtype)) {
    // Ordinary integers may be indices. A single one may be a length, such as a window's, which must fit in memory.
    const double most = count == 1 ? 0x1p10 : 0x1p62;
    const auto limit = [&](double end) { return static_cast<int64_t>(std::clamp(end, -most, most)); };
    const int64_t low = limit(lowest_of(dtype));
    const int64_t high = limit(highest_of(dtype));
    const std::array edges{
        low,       high, high - 1, std::max<int64_t>(low, -1), std::min<int64_t>(high, 3), std::max<int64_t>(low, -7),
        int64_t{0}};
    Dims values(count);
    for (int64_t& value : values)
      value = kind == Values::kOrdinary ? static_cast<int64_t>(random.next() % 2) : edges[random.next() % edges.size()];
    return tensor_of(dtype, dims, values);
  }
  const double large = std::min(std::pow(highest_of(dtype), 0.25), 1e4);
  const std::array edges{0.0,   -0.0, 1.0, -1.0, 0.5, -2.5, large, -large, 1 / (large * large), -1 / (large * large),
                         -20.0, 20.0};
  const std::array wild{double{NAN}, double{INFINITY}, double{-INFINITY}};
  std::vector<double> values(count);
  for (double& value : values)
    value = kind == Values::kEdge ? edges[random.next() % edges.size()] : 4 * random.uniform() - 2;
  for (size_t i = 0; kind == Values::kNotFinite && count > 0 && i < wild.size(); ++i)
    values[random.next() % count] = wild[i];
  return tensor_of(dtype, dims, values);
}

class Checker {
 public:
  explicit Checker(const Patch& patch)
      : patch_(patch), context_(patch.context()), new_(patch.nodes().begin(), patch.nodes().end()) {
    std::unordered_set<const Value*> own;
    for (const Node* node : new_) own.insert_range(node->outputs());
    const auto start_at = [&](const Value* value) {
      if (!own.contains(value) && !value->is_weight()) starts_.insert(value);
    };
    for (const Node* node : new_) std::ranges::for_each(node->dependencies(), start_at);
    for (const auto& [old, by] : patch.replacements()) start_at(by);
    for (const auto& [old, by] : patch.replacements()) {
      for (const Value* input : old->producer()->dependencies()) reaches(*input, kDeepest);
      if (!std::ranges::contains(old_, old->producer())) old_.push_back(old->producer());
    }
    // If a replacement is an existing value that the old nodes do not read, its producer is computed too.
    for (const auto& [old, by] : patch.replacements()) {
      const auto reads_it = [&](const Node* node) { return std::ranges::contains(node->dependencies(), by); };
      if (starts_.contains(by) && by->producer() != nullptr && std::ranges::none_of(old_, reads_it))
        old_.insert(old_.begin(), by->producer());
    }
  }

  Checked run() {
    bool has_run = false;
    for (const interp::Inference& concrete : context_.concrete_types()) {
      for (const Values kind : {Values::kOrdinary, Values::kEdge, Values::kNotFinite}) {
        // The second set of sizes is for mistakes in shapes.
        if (kind != Values::kOrdinary && has_run && &concrete != context_.concrete_types().data()) break;
        Checked checked = compare(concrete, kind, can_shrink_);
        if (checked.result != Checked::Result::kSame && has_shrunk_) {
          can_shrink_ = kind != Values::kOrdinary;
          checked = compare(concrete, kind, false);
        }
        if (checked.result == Checked::Result::kDifferent) return checked;
        if (checked.result == Checked::Result::kUnchecked && kind == Values::kOrdinary) {
          reason_ = checked.reason;
          break;
        }
        has_run = true;
        if (!has_generated_) break;
      }
    }
    return has_run ? Checked{} : Checked{Checked::Result::kUnchecked, reason_};
  }

 private:
  // Collects the old nodes that the rule has matched, and those on the way from what the new ones read. Sizes are taken
  // from the concrete types.
  bool reaches(const Value& value, int depth) {
    const ops::Known known = context_.types().known(&value);
    const Node* node = value.producer();
    if (starts_.contains(&value) && !patch_.has_matched(node)) return true;
    if (node == nullptr || depth == 0 || known.sizes || known.elements) return false;
    if (const auto seen = reached_.find(node); seen != reached_.end()) return seen->second;
    bool found = patch_.has_matched(node);
    for (const Value* input : node->dependencies()) found |= reaches(*input, depth - 1);
    if (found) old_.push_back(node);
    return reached_[node] = found;
  }

  // The sizes that must not be shrunk, because a constant has them as dimensions or as elements.
  [[nodiscard]] std::set<int64_t> bound_sizes(const interp::Inference& concrete) const {
    std::set<int64_t> sizes;
    for (const Nodes* nodes : {&old_, &new_}) {
      for (const Node* node : *nodes) {
        for (const Value* input : node->inputs()) {
          const Tensor constant = concrete.known(input).elements;
          if (!constant.is_array()) continue;
          sizes.insert_range(constant.dims());
          if (constant.dtype() == DType::kInt64 && constant.size() <= kSmallSize)
            sizes.insert_range(integers_of(constant));
        }
      }
    }
    return sizes;
  }

  void feed(interp::Frame& frame, const interp::Inference& concrete, Values kind, bool shrinks) {
    std::unordered_set<const Value*> given;
    std::vector<const Value*> read;
    for (const Nodes* nodes : {&old_, &new_}) {
      for (const Node* node : *nodes) {
        given.insert_range(node->outputs());
        read.append_range(node->dependencies());
      }
    }
    for (const auto& [old, by] : patch_.replacements()) read.push_back(by);
    const std::set<int64_t> bound = bound_sizes(concrete);
    std::map<int64_t, int64_t> smaller;
    Random random(std::to_underlying(kind));
    for (const Value* value : read) {
      if (!given.insert(value).second) continue;
      const ops::Known known = concrete.known(value);
      if (known.elements) {
        frame.set(*value, Estimate(known.elements));
        continue;
      }
      std::optional<Dims> dims = known.type.dims();
      if (!dims || known.type.dtype == DType::kUndefined) unsupported("the shape of \"{}\" is not known", value->name);
      for (int64_t& size : *dims) {
        if (!shrinks || size <= 2 * kSmallSize || bound.contains(size)) continue;
        size = smaller.try_emplace(size, kSmallSize + std::ssize(smaller)).first->second;
        has_shrunk_ = true;
      }
      frame.set(*value, Estimate(generated(known.type.dtype, *dims, kind, random)));
      has_generated_ = true;
    }
  }

  static void compute(const Nodes& nodes, interp::Frame& frame, const interp::Setting& setting) {
    for (const Node* node : nodes) {
      for (const auto& [output, result] : std::views::zip(node->outputs(), interp::evaluate(*node, frame, setting))) {
        if (output != nullptr) frame.set(*output, result);
      }
    }
  }

  // Compares results that shape inference has already computed. Gives nothing if the nodes have to be run.
  [[nodiscard]] std::optional<Checked> compare_sizes(const interp::Inference& concrete) const {
    for (const auto& [old, by] : patch_.replacements()) {
      const Tensor a = concrete.known(old).elements;
      const Tensor b = concrete.known(by).elements;
      if (!a.is_array() || !b.is_array() || (is_float(a.dtype()) && a != b)) return std::nullopt;
      if (a != b)
        return Checked{Checked::Result::kDifferent,
                       text("\"{}\": {}", old->name, diff::difference_of(Estimate(a), b).at(0))};
    }
    return Checked{};
  }

  Checked compare(const interp::Inference& concrete, Values kind, bool shrinks) {
    has_generated_ = has_shrunk_ = false;
    if (std::optional<Checked> checked = compare_sizes(concrete)) return *checked;
    interp::Frame before;
    interp::Frame after;
    try {
      feed(before, concrete, kind, shrinks);
      after = before;
      compute(old_, after, {context_.model});
    } catch (const Error& error) {
      return {Checked::Result::kUnchecked, error.what()};
    }
    try {
      compute(new_, after, {context_.next});
    } catch (const Error& error) {
      return {error.cause() == Cause::kInvalidModel ? Checked::Result::kDifferent : Checked::Result::kUnchecked,
              error.what()};
    }
    bool has_bars = false;
    for (const auto& [old, by] : patch_.replacements()) {
      const Estimate expected = after.get(*old);
      const Estimate got = after.get(*by);
      if (expected.dtype != got.dtype)
        return {Checked::Result::kDifferent, text("it gives {} for {}", got.dtype, expected.dtype)};
      if (expected.rounded() == got.rounded()) continue;
      try {
        if (!std::exchange(has_bars, true))
          compute(old_, before, {context_.model, {ops::RoundingMode::Kind::kBars, &profile_}});
      } catch (const Error& error) {
        return {Checked::Result::kUnchecked, error.what()};
      }
      if (const std::string line = difference(before.get(*old), got.rounded()); !line.empty()) {
        constexpr std::array kKinds{"ordinary values", "edge values", "values that are not finite"};
        return {Checked::Result::kDifferent, text("on {}, {}", kKinds.at(std::to_underlying(kind)), line)};
      }
    }
    return {};
  }

  [[nodiscard]] std::string difference(Estimate expected, Tensor got) const {
    if (is_float(expected.dtype) && got.dims() == expected.dims()) {
      const std::vector<double> wanted = numbers_of(expected.rounded());
      std::vector<double> values = numbers_of(got);
      for (size_t i = 0; i < values.size(); ++i) values[i] = std::isfinite(wanted[i]) ? values[i] : wanted[i];
      got = tensor_of(got.dtype(), got.dims(), values);
    }
    interp::widen_by_last_rounding(expected, profile_);
    const DType dtype = got.is_sequence() ? got.item_dtype() : expected.dtype;
    return numerics::compare(expected, got, Rounding(profile_, dtype)).is_right()
               ? ""
               : join(diff::difference_of(expected, got), "; ");
  }

  const Patch& patch_;
  const RewriteContext& context_;
  Nodes old_, new_;
  std::unordered_set<const Value*> starts_;
  std::unordered_map<const Node*, bool> reached_;
  Profile profile_;
  std::string reason_ = "the model's inputs have no sizes to try it at";
  bool can_shrink_ = true;
  bool has_shrunk_ = false, has_generated_ = false;  // in the last comparison
};

}  // namespace

Checked check(const Patch& patch) { return Checker(patch).run(); }

}  // namespace assay::rewrite
