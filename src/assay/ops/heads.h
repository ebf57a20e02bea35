#pragma once

#include "assay/ops/compose.h"

// The pieces of attention. Tensors "in heads" have the axes [batch, heads, sequence, head size].
namespace assay::ops {

// These split [batch, sequence, heads · head size] into heads, and merge the heads again.
Item split_heads(Composer& k, const Item& x, int64_t heads);
Item merge_heads(Composer& k, const Item& x);

// Rotary embedding: rotates pairs among the first values of each head by the angles of its position. `positions`
// broadcasts to [batch, sequence], and each cache has a row for each position and a column for each pair.
Item rotate(Composer& k, const Item& x, const Item& positions, const Item& cosines, const Item& sines,
            bool is_interleaved);

// A bool [batch, 1, queries, keys], true where sees(sample, query, key).
Item visibility_mask(Composer& k, const Shape& shape, const std::function<bool(int64_t, int64_t, int64_t)>& sees);

struct AttentionInputs {
  Item query, key, value;  // in heads; several heads of the query may share one of the others
  double scale = 0;        // 0 for 1/√(head size)
  double softcap = 0;
  std::vector<Item> biases;  // added to the scores, unless left out
  Item visible;              // the other scores count as −∞
  Item sink;                 // for each head, a further score that belongs to no value
};

// softmax(scale · query·keyᵀ + biases) · value, with the heads merged.
Item attend(Composer& k, const AttentionInputs& a);

}  // namespace assay::ops
