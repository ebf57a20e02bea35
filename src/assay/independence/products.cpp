#include <algorithm>

#include "assay/independence/rules.h"
#include "assay/ops/shapes.h"

// Matrix products. The rows may lie on any axis that is not summed over.
namespace assay::independence {
namespace {

// The inputs of a product: its two factors, and the scales and zero points of each.
struct Factors {
  size_t left = 0, right = 1;
  std::vector<size_t> of_left, of_right;
  std::optional<size_t> addend;
};

Factors factors_of(const Node& node) {
  if (node.op_type == "MatMulInteger") return {0, 1, {2}, {3}};
  if (node.op_type == "QLinearMatMul") return {0, 3, {1, 2, 6, 7}, {4, 5, 6, 7}};
  if (node.op_type == "MatMulIntegerToFloat") return {0, 1, {2, 4}, {3, 5}, 6};
  if (node.op_type == "QGemm") return {0, 3, {1, 2, 7, 8}, {4, 5, 7, 8}, 6};
  return {.addend = 2};
}

// A scale for each row or column of a factor could give each place in the batch a different scale.
void require_fitting_scales(const Step& s, size_t factor, const std::vector<size_t>& scales) {
  for (const size_t i : scales) {
    if (s.c.has_input(i) && (s.fact(factor).rows || s.rank(i) > 1) && product(s.c.shape(i)) != 1)
      unsupported("has several scales or zero points, which may lie along the batch axis");
  }
}

void multiply(Step& s, bool swaps_left, bool swaps_right) {
  const Factors factors = factors_of(s.c.node());
  const int64_t left_rank = s.rank(factors.left);
  const int64_t right_rank = s.rank(factors.right);
  const int64_t stacked = std::max<int64_t>({left_rank, right_rank, 2}) - 2;
  const auto follow = [&](size_t i, int64_t before_last, int64_t last, bool swaps) {
    Dims to = ops::indices_below(stacked);
    to.append_range(swaps ? Dims{last, before_last} : Dims{before_last, last});
    s.follow_aligned(i, s.rank(i) == 1 ? Dims{kAcross} : to);
  };
  const int64_t columns = stacked + (left_rank > 1 ? 1 : 0);
  follow(factors.left, stacked, kAcross, swaps_left);
  follow(factors.right, kAcross, columns, swaps_right);
  if (factors.addend) s.follow_aligned(*factors.addend, ops::indices_below(columns + (right_rank > 1 ? 1 : 0)));
  require_fitting_scales(s, factors.left, factors.of_left);
  require_fitting_scales(s, factors.right, factors.of_right);
}

// An ellipsis over n axes is replaced by the last n of these labels, which no valid equation uses.
constexpr std::string_view kEllipsisLabels = "0123456789";

std::string expand_ellipsis(std::string term, int64_t unnamed) {
  const size_t dots = term.find("...");
  if (dots == std::string::npos) return term;
  if (unnamed < 0 || unnamed > std::ssize(kEllipsisLabels)) throw ops::NotKnown();
  return term.replace(dots, 3, kEllipsisLabels.substr(kEllipsisLabels.size() - unnamed));
}

}  // namespace

void matmul(Step& s) {
  if (s.c.flag("transBatchA") || s.c.flag("transBatchB")) unsupported("moves the axes of its stack of matrices");
  multiply(s, s.c.flag("transA"), s.c.flag("transB"));
}

void gemm(Step& s) { multiply(s, s.c.flag("transA"), s.c.flag("transB")); }

void quantized_weights(Step& s) { s.follow(0, axes_except(s.rank(0), s.rank(0) - 1, s.rank(0))); }

void einsum(Step& s) {
  std::string equation = s.c.string("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<std::string> terms = assay::split(equation.substr(0, arrow), ',');
  int64_t most_unnamed = 0;
  std::string all;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t unnamed = s.rank(i) - (std::ssize(terms[i]) - 3);
    if (terms[i].contains("...")) most_unnamed = std::max(most_unnamed, unnamed);
    all += terms[i] = expand_ellipsis(terms[i], unnamed);
  }
  // Without an arrow, the result has the unnamed axes and then each letter that occurs once, in order.
  std::ranges::sort(all);
  std::string result = expand_ellipsis(arrow == std::string::npos ? "..." : equation.substr(arrow + 2), most_unnamed);
  for (const char label : all) {
    if (arrow == std::string::npos && !kEllipsisLabels.contains(label) && std::ranges::count(all, label) == 1)
      result += label;
  }
  for (size_t i = 0; i < terms.size(); ++i) {
    Dims to;
    for (const char label : terms[i])
      to.push_back(result.contains(label) ? static_cast<int64_t>(result.find(label)) : kAcross);
    s.follow(i, to);
  }
}

}  // namespace assay::independence
