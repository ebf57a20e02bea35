#include <algorithm>

#include "assay/base/text.h"
#include "assay/conform/recipe.h"

namespace assay::conform {
namespace {

using Op = const std::string&;
using enum DType;

void reduce(Draft& d, Op op) {
  const Dims dims = d.dims(1, 4);
  Value* x = d.input(op == "ReduceLogSum" && !d.maybe() ? d.ranged(dims, 1, 9) : d.data(dims));
  d.node(op, {x}, {d.optional("axes", {d.axes(std::ssize(dims))}), d.flag("keepdims"), d.flag("noop_with_empty_axes")});
}

void along_an_axis(Draft& d, Op op) {
  const Dims dims = d.dims(1, 4);
  d.node(op, {d.input(d.data(dims))},
         {d.optional("axis", {d.axis(std::ssize(dims))}), d.flag("keepdims"), d.flag("select_last_index"),
          d.optional("p", {1, 2})});
}

void running(Draft& d, Op op) {
  const Dims dims = d.dims(1, 3);
  d.node(op, {d.input(d.data(dims)), d.scalar(static_cast<double>(d.axis(std::ssize(dims))), d.type_for(op, 1))},
         {d.flag("exclusive"), d.flag("reverse")});
}

void top_k(Draft& d, Op op) {
  const Dims dims = d.dims(1, 3);
  const int64_t axis = d.between(0, std::ssize(dims) - 1);
  d.node(op, {d.input(d.data(dims)), d.list({d.between(1, dims[axis])})},
         {{"axis", d.maybe_from_end(axis, std::ssize(dims))}, d.flag("largest"), d.flag("sorted")}, 2);
}

void matmul(Draft& d, Op op) {
  const Dims batch = d.dims(0, 2);
  const int64_t terms = d.size() + d.pick({0, 0, 64});
  const auto side = [&](const Dims& matrix) {
    if (d.between(0, 5) == 5) return Dims{terms};
    Dims dims = d.maybe() ? d.broadcastable_to(batch) : Dims();
    dims.append_range(matrix);
    return dims;
  };
  d.node(op, {d.input(d.data(side({d.size(), terms}))), d.operand(d.data(side({terms, d.size()})))});
}

void grouped_matmul(Draft& d, Op op) {
  const Dims sizes = d.dims(3, 3);  // rows, depth, columns
  const int64_t groups = d.between(1, 3);
  const int64_t flips = d.between(0, 1);
  d.node(op,
         {d.input(d.data({sizes[0], sizes[1]})), d.operand(d.data({groups, sizes[1 + flips], sizes[2 - flips]})),
          d.input(d.ranged({sizes[0], d.between(1, 2)}, 0, static_cast<double>(groups - 1), d.type_for(op, 2))),
          d.maybe() ? d.operand(d.data({groups, sizes[2]})) : nullptr},
         {{"transB", flips}});
}

void gemm(Draft& d, Op op) {
  const Dims sizes = d.dims(3, 3);
  const int64_t flips_a = d.between(0, 1);
  const int64_t flips_b = d.between(0, 1);
  const auto matrix = [&](Dims dims, int64_t rows, int64_t columns, int64_t flips) {
    dims.append_range(flips == 1 ? Dims{columns, rows} : Dims{rows, columns});
    return d.data(dims);
  };
  const double fraction = is_float(d.type()) ? 0.5 : 3;
  const Dims batch = d.opset() >= 29 ? d.integers_between(d.between(0, 2), 1, 3) : Dims();
  d.node(op,
         {d.input(matrix(batch, sizes[0], sizes[1], flips_a)), d.operand(matrix({}, sizes[1], sizes[2], flips_b)),
          d.maybe() ? d.operand(d.data(d.broadcastable_to({sizes[0], sizes[2]}))) : nullptr},
         {{"transA", flips_a},
          {"transB", flips_b},
          d.optional("alpha", {2.0, fraction}),
          d.optional("beta", {2.0, fraction, 0.0})});
}

void einsum(Draft& d, Op op) {
  const std::string equation = d.pick({"ij,jk->ik", "ij->ji", "ij->i", "ii->i", "ii", "i,i", "i,j->ij", "bij,bjk->bik",
                                       "ij,kj", "...ij,...jk->...ik", "ij,jk,kl->il", "...ii->...i", "bi,ij,bj->b",
                                       "ij,ij->", "ijk,ikl->lj", "ji", "Ba,aB->B"});
  std::map<char, int64_t> sizes;
  std::vector<Value*> inputs;
  for (const std::string& term : split(equation.substr(0, equation.find('-')), ',')) {
    Dims dims;
    for (const char letter : term.substr(term.starts_with("...") ? 2 : 0))
      dims.push_back(sizes.emplace(letter, std::min<int64_t>(d.size(), 9)).first->second);
    inputs.push_back(d.input(d.data(dims)));
  }
  d.node(op, inputs, {{"equation", equation}});
}

void last_axes_norm(Draft& d, Op op) {
  const Dims dims = d.dims(1, 4);
  const int64_t axis = std::ssize(dims) - d.between(1, std::ssize(dims));
  const Dims own(dims.begin() + axis, dims.end());
  const bool is_layer = op == "LayerNormalization";
  d.node(op,
         {d.input(d.data(dims)), d.operand(d.ranged(d.broadcastable_to(own), -2, 2)),
          is_layer && d.maybe() ? d.operand(d.ranged(own, -1, 1)) : nullptr},
         {{"axis", d.maybe_from_end(axis, std::ssize(dims))}, d.optional("epsilon", {0.1, 1e-12})},
         is_layer ? d.pick({1, 1, 3}) : 1);
}

void channel_norm(Draft& d, Op op) {
  Dims dims = d.dims(op == "BatchNormalization" ? 2 : 3, 4);
  const int64_t groups = op == "GroupNormalization" ? d.between(1, 3) : 1;
  const Dims channels{dims[1] *= groups};
  std::vector inputs{d.input(d.data(dims)), d.operand(d.ranged(channels, -2, 2)), d.operand(d.ranged(channels, -1, 1))};
  if (op == "BatchNormalization")
    inputs.append_range(std::vector{d.operand(d.ranged(channels, -1, 1)), d.operand(d.ranged(channels, 0.1, 3))});
  d.node(op, inputs, {{"num_groups", groups}, d.optional("epsilon", {0.1, 1e-12})});
}

void loss(Draft& d, Op op) {
  Dims dims = d.dims(2, 4);
  const int64_t classes = dims[1];
  Value* scores = d.input(d.data(dims));
  dims.erase(dims.begin() + 1);
  d.node(op,
         {scores, d.input(d.ranged(dims, 0, static_cast<double>(classes - 1), d.type_for(op, 1))),
          d.maybe() ? d.operand(d.ranged({classes}, 0.5, 2)) : nullptr},
         {d.optional("reduction", {"none", "sum", "mean"}), d.optional("ignore_index", {0, -1})},
         op == "SoftmaxCrossEntropyLoss" ? d.between(1, 2) : 1);
}

const Recipes kReductionsRecipes{
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare",
     reduce},
    {"ArgMax ArgMin Hardmax LogSoftmax LpNormalization Softmax", along_an_axis},
    {"CumProd CumSum", running},
    {"TopK", top_k},
    {"MatMul", matmul},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"LogCumSumExp",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(1, 3);
       d.node(op, {d.input(d.data(dims))}, {d.optional("axis", {d.axis(std::ssize(dims))})});
     }},
    {"Einsum", einsum},
    {"LayerNormalization RMSNormalization", last_axes_norm},
    {"BatchNormalization GroupNormalization InstanceNormalization", channel_norm},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", loss},
    {"Unique",
     [](Draft& d, Op op) {
       const Dims dims = d.dims(1, 2);
       d.node(op, {d.input(d.data(dims))}, {d.optional("axis", {d.axis(std::ssize(dims))}), d.flag("sorted")},
              d.between(1, 4));
     }},
    {"Det",
     [](Draft& d, Op op) {
       Dims dims = d.dims(0, 1);
       dims.resize(dims.size() + 2, d.between(1, 4));
       d.node(op, {d.input(d.data(dims))});
     }},
    {"MeanVarianceNormalization",
     [](Draft& d, Op op) {
       d.node(op, {d.input(d.data(d.integers_between(4, 2, 4)))}, {d.optional("axes", {d.axes(4)})});
     },
     0,
     {kFloat32}},
    {"LRN",
     [](Draft& d, Op op) {
       d.node(op, {d.input(d.data(d.dims(4, 4)))},
              {{"size", d.pick<int64_t>({1, 3, 5, 2, 4})},
               d.optional("alpha", {0.5}),
               d.optional("beta", {0.5, 1.0}),
               d.optional("bias", {2.0})});
     }},
};

}  // namespace
}  // namespace assay::conform
