#pragma once

#include "assay/independence/step.h"

// How each family of operators treats the rows. A rule is called only for a node with an input that is not shared.
namespace assay::independence {

using RowRule = void (*)(Step&);

// Null for an operator that has none, whose model is then not batched.
RowRule rule_for(std::string_view op_name);

// elementwise.cpp
void broadcasting(Step& s);
void on_first_input(Step& s);
void quantization(Step& s);
void quantized_binary(Step& s);
void quantized_where(Step& s);
void dynamic_quantization(Step& s);

// along_axes.cpp
void reduction(Step& s);
void arg_extreme(Step& s);
void along_last_axis(Step& s);
void cumulative(Step& s);
void softmax(Step& s);
void layer_norm(Step& s);
void skip_layer_norm(Step& s);
void triangle(Step& s);
void one_hot(Step& s);

// products.cpp
void matmul(Step& s);
void gemm(Step& s);
void quantized_weights(Step& s);
void einsum(Step& s);

// layers.cpp
void per_sample(Step& s);
void fused_conv(Step& s);
void batch_norm(Step& s);
void max_pool(Step& s);
void grid_sample(Step& s);
void resize(Step& s);
void recurrent(Step& s);
void attention(Step& s);
void rotary_embedding(Step& s);
void packed_attention(Step& s);
void multi_head_attention(Step& s);
void embedding_norm(Step& s);
void classical_model(Step& s);

// moves.cpp
void reshape(Step& s);
void regroup(Step& s);
void transpose(Step& s);
void concat(Step& s);
void split(Step& s);
void slice(Step& s);
void pad(Step& s);
void expand(Step& s);
void tile(Step& s);
void constant_of_shape(Step& s);

// indexing.cpp
void range(Step& s);
void gather(Step& s);
void gather_elements(Step& s);
void gather_nd(Step& s);
// Adds what is known of the integers in the first output of any node, shared ones too.
void follow_indices(Step& s, const ops::Known& known, Fact& output);

// sizes.cpp
// Whether the node only computes sizes, from a shape or from other sizes.
bool computes_sizes(const Step& s);
// Which of the sizes in an output of such a node depend on the batch size.
Fact follow_sizes(const Step& s, const ops::Known& output);

}  // namespace assay::independence
