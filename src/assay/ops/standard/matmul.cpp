#include <cmath>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"

namespace assay::ops {
namespace {

// A vector acts as a matrix of one row on the left, and of one column on the right.
template <class Sizes>
Sizes as_matrices(Sizes sizes, bool on_left) {
  if (sizes.size() == 1) sizes.insert(on_left ? sizes.begin() : sizes.end(), 1);
  return sizes;
}

Shape batch_of(const Shape& matrices) { return part_of(matrices, 0, std::ssize(matrices) - 2); }

// Leading axes broadcast. A vector's added axis is dropped.
void infer_matmul(ShapeContext& c) {
  c.require_rank(0, 1);
  c.require_rank(1, 1);
  const Shape a = as_matrices(c.shape(0), true);
  const Shape b = as_matrices(c.shape(1), false);
  unify(a.back(), b.end()[-2], "the inner dimensions");
  Shape shape = broadcast(batch_of(a), batch_of(b));
  if (c.rank(0) > 1) shape.push_back(a.end()[-2]);
  if (c.rank(1) > 1) shape.push_back(b.back());
  c.set_type(c.common_dtype(), shape);
  c.set_cost(2 * product(shape) * a.back());
}

Estimate multiply_matrices(const EvalContext& c, const Estimate& left, const Estimate& right) {
  Dims a = as_matrices(c.dims(0), true);
  const Dims b = as_matrices(c.dims(1), false);
  // Against a single matrix, a batch is just more rows.
  if (b.size() == 2) a = {count_of(a, 0, std::ssize(a) - 1), a.back()};

  const Dims batch = dims_of(broadcast(batch_of(shape_of(a)), batch_of(shape_of(b)))).value_or(Dims{});
  const auto matrices = [&](const Estimate& input, const Dims& dims) {
    const std::vector<int64_t> offsets = offsets_of(batch, broadcast_strides(dims, batch.size() + 2));
    return operand_of(input, [&](const Tensor& t) { return kernels::matrix_reader(t, offsets, dims.back()); });
  };
  return dot(c, {.batches = count_of(batch),
                 .rows = a.end()[-2],
                 .cols = b.back(),
                 .depth = a.back(),
                 .a = matrices(left, a),
                 .b = matrices(right, b)});
}

void evaluate_matmul(EvalContext& c) {
  const auto multiply = std::bind_front(multiply_matrices, std::cref(c));
  if (is_float(c.dtype(0))) {
    c.set_output(multiply(c.input(0), c.input(1)));
  } else {
    c.set_output(bilinear_on_integers(c.input(0).values, c.input(1).values, multiply));
  }
}

// From opset 29 on, A may have any number of leading axes.
void infer_gemm(ShapeContext& c) {
  c.opset() < 29 ? c.require_rank(0, 2, 2) : c.require_rank(0, 1);
  c.require_rank(1, 2, 2);
  Shape shape = c.shape(0);
  if (c.flag("transA") && shape.size() > 1) std::swap(shape.back(), shape.end()[-2]);
  const int b = c.flag("transB") ? 1 : 0;
  unify(shape.back(), c.shape(1)[b], "the inner dimensions");
  shape.back() = c.shape(1)[1 - b];
  if (c.has_input(2)) require_broadcasts_to(c, 2, shape);
  c.set_type(c.common_dtype(), shape);
  c.set_cost(2 * product(shape) * c.shape(1)[b]);
}

// With whole factors, integers stay exact.
void compose_integer_gemm(Composer& k) {
  const auto matrix = [&](size_t i, bool flips) { return flips ? k.transpose(k.input(i), {1, 0}) : k.input(i); };
  const auto times = [&](const Item& x, std::string_view factor) {
    return x ? k("Mul", {x, Composer::number(x, k.c.number(factor, 1))}) : x;
  };
  const Item y = k("MatMul", {matrix(0, k.c.flag("transA")), matrix(1, k.c.flag("transB"))});
  k.set_output(k.plus(times(y, "alpha"), times(k.input(2), "beta")));
}

// The leading axes of A are just more rows.
void evaluate_gemm_of_rows(EvalContext& c) {
  Composer k(c);
  const auto as_matrix = [](const Item& x) {
    return Composer::reshape(x, {product(part_of(x.shape(), 0, x.rank() - 1)), x.shape().back()});
  };
  Item a = k.input(0);
  if (c.flag("transA") && a.rank() > 1) a = k.transpose(a, swap_with_last(a.rank() - 2, a.rank()));
  Item addend = k.input(2);
  if (addend && addend.rank() > 1) addend = as_matrix(k("Expand", {addend, list(c.output_dims())}));
  const Item y = k("Gemm", {as_matrix(a), k.input(1), addend}, k.attributes({"alpha", "beta", "transB"}));
  c.set_output(y.estimate);
}

void evaluate_gemm(EvalContext& c) {
  if (c.rank(0) != 2) {
    evaluate_gemm_of_rows(c);
    return;
  }
  const auto is_whole = [&](std::string_view factor) { return std::fmod(c.number(factor, 1), 1) == 0; };
  if (!is_float(c.dtype(0)) && is_whole("alpha") && is_whole("beta")) {
    Composer k(c);
    compose_integer_gemm(k);
    return;
  }
  const auto matrix = [&](size_t i, std::string_view transposed) {
    auto operand = operand_of(c.input(i), [](const Tensor& t) { return kernels::matrix_reader(t, {0}, t.dims()[1]); });
    operand.is_transposed = c.flag(transposed);
    return operand;
  };
  kernels::Product product{.rows = c.output_dims()[0],
                           .cols = c.output_dims()[1],
                           .depth = c.dims(0)[c.flag("transA") ? 0 : 1],
                           .a = matrix(0, "transA"),
                           .b = matrix(1, "transB"),
                           .alpha = c.number("alpha", 1),
                           .beta = c.number("beta", 1)};
  if (c.has_input(2) && product.beta != 0) {
    const Dims strides = broadcast_strides(c.dims(2), 2);
    product.addend =
        operand_of(c.input(2), [&](const Tensor& t) { return kernels::matrix_reader(t, {0}, strides[0], strides[1]); });
  }
  const Estimate y = dot(c, std::move(product));
  c.set_output(is_float(c.dtype(0)) ? y : to_either_integer(y, c.dtype(0), c.rounding_mode()));
}

// Each row of the input is multiplied by the matrices that its row of indices selects.
void infer_grouped(ShapeContext& c) {
  c.require_float(0);
  c.require_rank(0, 2, 2);
  c.require_rank(1, 3, 3);
  c.require_rank(2, 2, 2);
  const int b = c.flag("transB") ? 1 : 0;
  const Dim depth = unify(c.shape(0)[1], c.shape(1)[1 + b], "the inner dimensions");
  const Shape shape{unify(c.shape(0)[0], c.shape(2)[0], "the numbers of rows of the input and of the indices"),
                    c.shape(2)[1], c.shape(1)[2 - b]};
  if (const Shape bias{c.shape(1)[0], shape[2]};
      c.has_input(3) && (c.dtype(3) != c.dtype(0) || !may_be_equal(c.shape(3), bias)))
    invalid_model("the bias is {}, and must be {}{}", c.type(3).to_text(), c.dtype(0), to_text(bias));
  c.set_type(c.common_dtype(0, 2), shape);
  c.set_cost(2 * product(shape) * depth);
}

void evaluate_grouped(EvalContext& c) {
  const Dims groups = c.input_integers(2);
  for (const int64_t group : groups) {
    if (group < 0 || group >= c.dims(1)[0]) invalid_model("there is no group {} among {}", group, c.dims(1)[0]);
  }
  Dims rows = indices_below(std::ssize(groups));
  for (int64_t& row : rows) row /= c.dims(2)[1];
  // For each product, the matrix at that index of the input's first axis.
  const auto picked = [&](size_t i, Dims offsets) {
    for (int64_t& offset : offsets) offset *= count_of(c.dims(i), 1, c.rank(i));
    return operand_of(c.input(i), [&](const Tensor& t) { return kernels::matrix_reader(t, offsets, t.dims().back()); });
  };
  kernels::Product product{.batches = std::ssize(groups),
                           .rows = 1,
                           .cols = c.output_dims()[2],
                           .depth = c.dims(0)[1],
                           .a = picked(0, rows),
                           .b = picked(1, groups)};
  product.b.is_transposed = c.flag("transB");
  if (c.has_input(3)) product.addend = picked(3, groups);
  c.set_output(dot(c, std::move(product)));
}

const Register kMatmulOps{
    Kind::kCompute,
    {
        {.name = "MatMul", .since = 1, .infer = infer_matmul, .evaluate = evaluate_matmul},
        {.name = "Gemm", .since = 7, .infer = infer_gemm, .evaluate = evaluate_gemm},
        {.name = "GroupedMatMul", .since = 29, .infer = infer_grouped, .evaluate = evaluate_grouped},
    }};

}  // namespace
}  // namespace assay::ops
