#include <algorithm>
#include <ranges>

#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"

// Gemm and Einsum as MatMul.
namespace assay::repair {
namespace {

Value* gemm_as_matmul(Draft& d) {
  const auto operand = [&](size_t index, std::string_view flag) {
    return d.flag(flag)
               ? d.transpose(d.input(index), ops::swap_with_last(d.rank(d.input(index)) - 2, d.rank(d.input(index))))
               : d.input(index);
  };
  const auto times = [&](Value* value, std::string_view name) {
    if (d.real(name, 1) != 1 && !is_float(d.dtype(value))) unsupported("it scales integers");
    return d.real(name, 1) == 1 ? value : d("Mul", {value, d.number(value, d.real(name, 1))});
  };
  Value* product = times(d("MatMul", {operand(0, "transA"), operand(1, "transB")}), "alpha");
  return d.input(2) != nullptr && d.real("beta", 1) != 0 ? d("Add", {product, times(d.input(2), "beta")}) : product;
}

// A tensor, with one label for each axis. The axes of an ellipsis get digits, counted from its end.
struct Labelled {
  Value* value;
  std::string labels;
};

std::string with_ellipsis_spelt(std::string labels, int64_t count) {
  const size_t dots = labels.find("...");
  if (dots == std::string::npos) return labels;
  if (count > 10) unsupported("its ellipsis has too many axes");
  return labels.replace(dots, 3, std::string("9876543210").substr(10 - std::max<int64_t>(count, 0)));
}

// The tensor with its axes in that order. An axis that it lacks gets the size 1.
Value* arranged(Draft& d, const Labelled& x, const std::string& order) {
  Dims permutation;
  Dims missing;
  for (const auto [place, label] : std::views::enumerate(order))
    x.labels.contains(label) ? permutation.push_back(static_cast<int64_t>(x.labels.find(label)))
                             : missing.push_back(place);
  return d.unsqueeze(d.transpose(x.value, permutation), missing);
}

Labelled summed_to(Draft& d, Labelled x, const std::string& kept) {
  Dims axes;
  for (const auto [axis, label] : std::views::enumerate(x.labels)) {
    if (!kept.contains(label)) axes.push_back(axis);
  }
  std::erase_if(x.labels, [&](char label) { return !kept.contains(label); });
  return {d.reduce("ReduceSum", x.value, axes, false), x.labels};
}

// One shared label is summed by MatMul, and one label of each side gives its rows and columns. The rest broadcast.
Labelled multiplied(Draft& d, Labelled a, Labelled b, const std::string& kept) {
  a = summed_to(d, a, kept + b.labels);
  b = summed_to(d, b, kept + a.labels);
  std::string batch = a.labels;
  std::ranges::copy_if(b.labels, std::back_inserter(batch), [&](char label) { return !a.labels.contains(label); });
  const auto take = [&](const auto& suits, char none) {
    const auto found = std::ranges::find_last_if(batch, suits).begin();
    if (found == batch.end()) return none;
    const char label = *found;
    batch.erase(found);
    return label;
  };
  const char depth = take([&](char label) { return !kept.contains(label); }, '\0');
  if (depth == '\0') return {d("Mul", {arranged(d, a, batch), arranged(d, b, batch)}), batch};
  const char row = take([&](char label) { return !b.labels.contains(label); }, '<');
  const char column = take([&](char label) { return !a.labels.contains(label); }, '>');
  Value* product = d("MatMul", {arranged(d, a, batch + row + depth), arranged(d, b, batch + depth + column)});
  return summed_to(d, {product, batch + row + column}, kept);
}

Value* einsum_as_matmul(Draft& d) {
  std::string equation = d.word("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::vector<Labelled> operands;
  std::string all;
  int64_t widest = 0;
  for (const auto [term, input] : std::views::zip(split(equation.substr(0, arrow), ','), d.node.inputs())) {
    const int64_t count = term.contains("...") ? d.rank(input) - std::ssize(term) + 3 : 0;
    const std::string& labels = operands.emplace_back(input, with_ellipsis_spelt(term, count)).labels;
    if (std::set(std::from_range, labels).size() < labels.size()) unsupported("it takes a diagonal");
    all += labels;
    widest = std::max(widest, count);
  }
  std::string result = arrow != std::string::npos ? equation.substr(arrow + 2) : "...";
  for (const char label : arrow == std::string::npos ? std::set(std::from_range, all) : std::set<char>()) {
    if (label > '9' && std::ranges::count(all, label) == 1) result += label;
  }
  result = with_ellipsis_spelt(result, widest);
  Labelled product = operands.at(0);
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string kept = result;
    for (const Labelled& later : operands | std::views::drop(i + 1)) kept += later.labels;
    product = multiplied(d, product, operands[i], kept);
  }
  return arranged(d, summed_to(d, product, result), result);
}

const Register kProducts{
    {.name = "as-matmul", .text = "written with MatMul", .operators = {"Einsum", "Gemm"}, .write = [](Draft& d) {
       return d.give(d.node.is("Gemm") ? gemm_as_matmul(d) : einsum_as_matmul(d));
     }}};

}  // namespace
}  // namespace assay::repair
