#include <algorithm>

#include "assay/independence/rules.h"
#include "assay/interp/symbols.h"

// The arithmetic that a model does on shapes. Shape inference computes the sizes. Where it cannot, a size is taken to
// depend on the batch unless none of those that it came from does.
namespace assay::independence {
namespace {

constexpr std::array kOpsOnSizeLists{"Expand", "Flatten", "Gather",  "ReduceProd", "ReduceSum", "Reshape",
                                     "Slice",  "Split",   "Squeeze", "Transpose",  "Unsqueeze"};

bool reads_shape(const Node& node) { return node.is("Shape") || node.is("Size"); }

std::vector<bool> batch_dependence_of(const Step& s, size_t i) {
  if (!s.fact(i).is_shared()) return s.fact(i).depends_on_batch_size;
  const std::optional<Dims> dims = s.c.type(i).dims();
  if (!dims || !interp::is_small(s.c.type(i))) refuse_batch_size();
  return std::vector(count_of(*dims), false);
}

std::vector<bool> inherited_dependence(const Step& s, size_t count) {
  std::vector<bool> counts;
  if (s.c.node().is("Concat") && s.rank(0) == 1) {
    for (size_t i = 0; i < s.c.input_count(); ++i) counts.append_range(batch_dependence_of(s, i));
  } else if (rule_for(s.c.node().op_name()) == broadcasting) {
    counts.resize(count);
    for (size_t i = 0; i < s.c.input_count(); ++i) {
      const std::vector<bool>& own = s.fact(i).depends_on_batch_size;
      for (size_t at = 0; at < count && !own.empty(); ++at) counts[at] = counts[at] || own.size() != count || own[at];
    }
  }
  return counts.size() == count ? counts : std::vector(count, true);
}

}  // namespace

bool computes_sizes(const Step& s) {
  const Node& node = s.c.node();
  if (reads_shape(node)) return s.fact(0).rows.has_value();
  const bool combines = node.is("Concat") || rule_for(node.op_name()) == broadcasting;
  bool has_sizes = false;
  for (size_t i = 0; i < s.c.input_count(); ++i) {
    if (s.fact(i).rows || (i > 0 && !combines && !s.fact(i).is_shared())) return false;
    has_sizes |= !s.fact(i).is_shared();
  }
  return has_sizes &&
         (combines || std::ranges::any_of(kOpsOnSizeLists, [&](const char* name) { return node.is(name); }));
}

Fact follow_sizes(const Step& s, const ops::Known& output) {
  if (output.elements) return {};
  const std::optional<Dims> dims = output.type.dims();
  if (!dims || !interp::is_small(output.type)) refuse_batch_size();
  std::vector<bool> counts = inherited_dependence(s, count_of(*dims));
  const Shape sizes = output.sizes.value_or(Shape(counts.size(), Dim::unknown()));
  for (size_t i = 0; i < counts.size(); ++i) {
    if (!sizes.at(i).is_unknown()) counts[i] = mentions_batch(sizes[i]);
  }
  return std::ranges::contains(counts, true) ? Fact{.depends_on_batch_size = counts} : Fact{};
}

}  // namespace assay::independence
