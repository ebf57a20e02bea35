#include <algorithm>
#include <cctype>
#include <map>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

// One character for each axis. Those that an ellipsis stands for are the control characters, counted from the right.
struct Equation {
  std::vector<std::string> inputs;
  std::string output;
  std::map<char, Dim> sizes;
  std::map<char, size_t> first_input, last_input;  // that has the axis

  // Those of the output, and of the inputs from `first` on.
  [[nodiscard]] std::string axes_needed_from(size_t first) const {
    std::string axes = output;
    for (const auto& [letter, last] : last_input) {
      if (last >= first) axes += letter;
    }
    return axes;
  }
};

constexpr int64_t kMostHiddenAxes = 31;

std::string expand(const std::string& term, int64_t hidden) {
  const size_t dots = term.find("...");
  std::string axes = term;
  if (dots != std::string::npos) axes.erase(dots, 3);
  if (!std::ranges::all_of(axes, [](unsigned char c) { return std::isalpha(c) != 0; })) {
    invalid_model("\"{}\" is not a term of an equation", term);
  }
  for (int64_t i = 1; i <= hidden && dots != std::string::npos; ++i) axes.insert(dots, 1, static_cast<char>(i));
  return axes;
}

Equation equation_of(ShapeContext& c) {
  std::string source = c.string("equation");
  std::erase(source, ' ');
  const size_t arrow = source.find("->");
  std::vector<std::string> terms = split(source.substr(0, arrow), ',');
  if (terms.empty()) terms.emplace_back();
  if (terms.size() != c.input_count()) invalid_model("\"{}\" is not for {} inputs", source, c.input_count());

  Equation equation;
  int64_t most_hidden = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int64_t hidden = std::min(c.rank(i) - std::ssize(expand(terms[i], 0)), kMostHiddenAxes);
    const std::string& axes = equation.inputs.emplace_back(expand(terms[i], hidden));
    if (std::ssize(axes) != c.rank(i)) invalid_model("\"{}\" does not fit {}", terms[i], to_text(c.shape(i)));
    most_hidden = std::max(most_hidden, hidden);
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      Dim& size = equation.sizes.emplace(axes[axis], 1).first->second;
      size = broadcast({size}, {c.shape(i)[axis]})[0];
      equation.first_input.emplace(axes[axis], i);
      equation.last_input[axes[axis]] = i;
    }
  }

  // Left unsaid, the output has the hidden axes, and then the letters that occur once, in order.
  equation.output = expand(arrow != std::string::npos ? source.substr(arrow + 2) : "...", most_hidden);
  for (const auto& [letter, size] : equation.sizes) {
    if (arrow == std::string::npos && letter > kMostHiddenAxes && std::ranges::count(source, letter) == 1) {
      equation.output += letter;
    }
  }
  for (const char letter : equation.output) {
    if (equation.sizes.contains(letter) && std::ranges::count(equation.output, letter) == 1) continue;
    invalid_model("the output of \"{}\" does not follow from its inputs", source);
  }
  return equation;
}

Shape shape_for(const Equation& equation, std::string_view axes) {
  Shape shape;
  for (const char letter : axes) shape.push_back(equation.sizes.at(letter));
  return shape;
}

struct Term {
  Estimate tensor;
  std::string axes;
};

class Contraction {
 public:
  Contraction(const Equation& equation, const Rounding& rounding) : equation_(equation), rounding_(rounding) {}

  // The product of two terms, summed over the axes that are not in `kept`.
  [[nodiscard]] Term contract(const Term& a, const Term& b, std::string_view kept, bool of_floats) const {
    if (of_floats) return contract(a, b, kept);
    std::string axes;
    const Tensor result = bilinear_on_integers(a.tensor.values, b.tensor.values, [&](const auto& x, const auto& y) {
      Term part = contract({x, a.axes}, {y, b.axes}, kept);
      axes = part.axes;
      return part.tensor;
    });
    return {Estimate(result), axes};
  }

  [[nodiscard]] Term contract(const Term& a, const Term& b, std::string_view kept) const {
    std::string batch;
    std::string rows;
    std::string cols;
    std::string depth;
    for (const auto& [letter, size] : equation_.sizes) {
      const bool in_a = a.axes.contains(letter);
      const bool in_b = b.axes.contains(letter);
      if (!kept.contains(letter)) {
        if (in_a || in_b) depth += letter;
      } else if (in_a) {
        (in_b ? batch : rows) += letter;
      } else if (in_b) {
        cols += letter;
      }
    }
    const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
      const auto offsets = offsets_of(Dims{count(batch)}, Dims{count(down + across)});
      return operand_of(arrange(term, batch + down + across),
                        [&](const Tensor& t) { return kernels::matrix_reader(t, offsets, count(across)); });
    };
    return {dot({.batches = count(batch),
                 .rows = count(rows),
                 .cols = count(cols),
                 .depth = count(depth),
                 .a = matrices(a, rows, depth),
                 .b = matrices(b, depth, cols)},
                dims_for(batch + rows + cols), rounding_),
            batch + rows + cols};
  }

  // With exactly these axes. An axis that the term has twice is its diagonal, and one that it lacks repeats.
  [[nodiscard]] Estimate arrange(const Term& term, std::string_view axes) const {
    const Dims own = broadcast_strides(term.tensor.dims(), term.axes.size());
    Dims strides(axes.size());
    for (size_t i = 0; i < term.axes.size(); ++i) strides[axes.find(term.axes[i])] += own[i];
    return term.tensor.moved([&](const Tensor& t) { return strided_copy(t, dims_for(axes), strides); });
  }

 private:
  [[nodiscard]] Dims dims_for(std::string_view axes) const {
    return dims_of(shape_for(equation_, axes)).value_or(Dims{});
  }
  [[nodiscard]] int64_t count(std::string_view axes) const { return count_of(dims_for(axes)); }

  const Equation& equation_;
  Rounding rounding_;
};

void infer_einsum(ShapeContext& c) {
  const Equation equation = equation_of(c);
  c.set_type(c.common_dtype(), shape_for(equation, equation.output));

  // Each further input is multiplied in over its own axes, and those of the result so far that are still needed.
  Dim cost = c.input_count() == 1 ? product(c.shape(0)) : 0;
  for (size_t i = 1; i < c.input_count(); ++i) {
    const std::string needed = equation.axes_needed_from(i);
    Dim step = 2;
    for (const auto& [letter, size] : equation.sizes) {
      const bool is_carried = equation.first_input.at(letter) < i && (i == 1 || needed.contains(letter));
      if (is_carried || equation.inputs[i].contains(letter)) step = step * size;
    }
    cost = cost + step;
  }
  c.set_cost(cost);
}

void evaluate_einsum(EvalContext& c) {
  const Equation equation = equation_of(c);
  const Contraction contraction(equation, c.rounding());
  Term result{c.input(0), equation.inputs[0]};
  const auto is_kept = [&](char letter) { return equation.output.contains(letter); };
  if (c.input_count() == 1 && std::ranges::all_of(result.axes, is_kept)) {
    c.set_output(contraction.arrange(result, equation.output));
    return;
  }
  const bool of_floats = is_float(c.dtype(0));
  if (c.input_count() == 1) {
    result = contraction.contract(result, {Estimate(scalar_of(c.dtype(0), 1)), ""}, equation.output, of_floats);
  }
  for (size_t i = 1; i < c.input_count(); ++i) {
    const std::string kept = equation.axes_needed_from(i + 1);
    result = contraction.contract(result, {c.input(i), equation.inputs[i]}, kept, of_floats);
  }
  Dims permutation;
  for (const char letter : equation.output) permutation.push_back(static_cast<int64_t>(result.axes.find(letter)));
  c.set_output(result.tensor.transposed(permutation));
}

const Register kEinsumOps{Kind::kCompute,
                          {{.name = "Einsum", .since = 12, .infer = infer_einsum, .evaluate = evaluate_einsum}}};

}  // namespace
}  // namespace assay::ops
