#include "assay/ops/heads.h"

#include <cmath>
#include <limits>

namespace assay::ops {

Item split_heads(Composer& k, const Item& x, int64_t heads) {
  const Shape& shape = x.shape();
  if (shape.size() != 3 || heads < 1) invalid_model("it cannot split {} into {} heads", to_text(shape), heads);
  return k.transpose(Composer::reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

Item merge_heads(Composer& k, const Item& x) {
  const Shape& shape = x.shape();
  return Composer::reshape(k.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Item rotate(Composer& k, const Item& x, const Item& positions, const Item& cosines, const Item& sines,
            bool is_interleaved) {
  if (cosines.rank() != 2 || positions.rank() != 2) invalid_model("its caches and its positions must be matrices");
  const Shape& shape = x.shape();
  const Dim& pairs = cosines.shape()[1];
  const auto angles = [&](const Item& cache) {
    return Composer::reshape(k("Gather", {cache, positions}), {positions.shape()[0], 1, positions.shape()[1],
                                                               is_interleaved ? pairs : 1, is_interleaved ? 1 : pairs});
  };
  const int64_t axis = is_interleaved ? 4 : 3;
  const Item paired =
      Composer::reshape(k.slice(x, 3, 0, 2 * pairs),
                        {shape[0], shape[1], shape[2], is_interleaved ? pairs : 2, is_interleaved ? 2 : pairs});
  const Item a = k.slice(paired, axis, 0, 1);
  const Item b = k.slice(paired, axis, 1, 2);
  const Item cosine = angles(cosines);
  const Item sine = angles(sines);
  const Item turned = k(
      "Concat",
      {k("Sub", {k("Mul", {a, cosine}), k("Mul", {b, sine})}), k("Add", {k("Mul", {a, sine}), k("Mul", {b, cosine})})},
      {with("axis", axis)});
  return k("Concat",
           {Composer::reshape(turned, {shape[0], shape[1], shape[2], 2 * pairs}), k.slice(x, 3, 2 * pairs, shape[3])},
           {with("axis", 3)});
}

Item visibility_mask(Composer& k, const Shape& shape, const std::function<bool(int64_t, int64_t, int64_t)>& sees) {
  return k.made(DType::kBool, {shape[0], 1, shape[1], shape[2]}, [&](const Dims& dims) {
    Tensor mask = Tensor::uninitialized(DType::kBool, dims);
    for (int64_t i = 0; i < mask.size(); ++i) {
      mask.mutable_data<bool>()[i] = sees(i / dims[3] / dims[2], i / dims[3] % dims[2], i % dims[3]);
    }
    return mask;
  });
}

Item attend(Composer& k, const AttentionInputs& a) {
  if (a.query.rank() != 4 || a.key.rank() != 4 || a.value.rank() != 4)
    invalid_model("its inputs do not split into heads");
  const Shape& q = a.query.shape();
  const Dim& shared = a.key.shape()[1];
  const Dim& keys = a.key.shape()[2];
  if (shared == 0) invalid_model("it has no heads");
  // The heads that share a key are just more rows.
  const auto grouped = [&](const Item& x) {
    return Composer::reshape(x, {q[0], shared, q[1] / shared * q[2], x.shape()[3]});
  };
  const auto apart = [&](const Item& x) { return Composer::reshape(x, {q[0], q[1], q[2], x.shape()[3]}); };
  const auto number = [&](double value) { return Composer::number(a.query, value); };

  const double scale = a.scale != 0 || !q[3].is_number() ? a.scale : 1 / std::sqrt(static_cast<double>(q[3].value()));
  Item scores = k("Mul", {apart(k("MatMul", {grouped(a.query), k.transpose(a.key, {0, 1, 3, 2})})), number(scale)});
  if (a.softcap > 0) scores = k("Mul", {k("Tanh", {k("Div", {scores, number(a.softcap)})}), number(a.softcap)});
  for (const Item& bias : a.biases) scores = k.plus(scores, bias);
  if (a.visible) scores = k("Where", {a.visible, scores, number(-std::numeric_limits<double>::infinity())});
  if (a.sink) {
    const Item zeros = k.zeros(scores.dtype(), {q[0], q[1], q[2], 1});
    scores = k("Concat", {scores, k("Add", {zeros, Composer::reshape(a.sink, {product(a.sink.shape()), 1, 1})})},
               {with("axis", 3)});
  }
  Item shares = k("Softmax", {scores});
  if (a.sink) shares = k.slice(shares, 3, 0, keys);
  return merge_heads(k, apart(k("MatMul", {grouped(shares), a.value})));
}

}  // namespace assay::ops
