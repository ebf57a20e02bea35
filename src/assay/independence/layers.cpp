#include "assay/independence/rules.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// Operators that are defined on a batch of samples, and compute each sample by itself.
namespace assay::independence {
namespace {

using Fit = Step::Fit;

void require_one_output(const Step& s, std::string_view otherwise) {
  for (size_t i = 1; i < s.c.output_count(); ++i) {
    if (s.c.has_output(i)) refuse_mixing(otherwise);
  }
}

// The factor of a Resize or an Upsample along the axis; none if it is given sizes.
std::optional<double> scale_along(Step& s, int64_t place) {
  if (s.c.has("scales")) return s.c.numbers("scales").at(place);
  const size_t input = s.c.opset() < 11 ? 1 : 2;
  if (!ops::is_given(s.c, input)) return std::nullopt;
  return numbers_of(s.c.elements(input)).at(place);
}

}  // namespace

void per_sample(Step& s) { s.follow_only(0); }

void fused_conv(Step& s) {
  for (const size_t i : {0, 3}) s.follow_only(i);
}

void batch_norm(Step& s) {
  constexpr std::string_view kTrains = "takes its statistics from the batch, as in training";
  if (s.c.flag("training_mode")) refuse_mixing(kTrains);
  require_one_output(s, kTrains);
  s.follow_only(0);
}

void max_pool(Step& s) {
  require_one_output(s, "gives indices that count through the whole batch");
  s.follow_only(0);
}

void grid_sample(Step& s) {
  for (const size_t i : {0, 1}) s.follow_only(i);
}

void resize(Step& s) {
  s.follow_only(0);
  // With fewer axes an engine may blend along the first too, and a weight of 0 passes a neighbour's NaN on.
  if (s.rank(0) < 4 && s.c.string("mode", "nearest") != "nearest") refuse_mixing();
  if (s.c.string("coordinate_transformation_mode", "").starts_with("tf_")) refuse_mixing();
  const Dims axes = s.c.integers("axes", ops::indices_below(s.rank(0)));
  for (size_t place = 0; place < axes.size(); ++place) {
    const bool holds_rows = ops::axis_in(axes[place], s.rank(0)) == 0;
    if (!ops::is_given(s.c, 3)) {
      if (holds_rows && scale_along(s, static_cast<int64_t>(place)) != 1) refuse_mixing();
    } else if (holds_rows) {
      if (!is_same(s.c.input_sizes(3).at(place), s.c.shape(0)[0])) refuse_mixing();
      if (s.c.string("keep_aspect_ratio_policy", "stretch") != "stretch") refuse_mixing();
    } else if (s.depends_on_batch_size(3, place)) {
      refuse_batch_size();
    }
  }
  if (ops::is_given(s.c, 3) && !s.fact(3).rows) s.accept(3);
}

// The inputs are the sequence, three of weights, the lengths, and the states to start from.
void recurrent(Step& s) {
  const int64_t axis = s.c.flag("layout") ? 0 : 1;
  for (const size_t i : {0, 5, 6}) s.follow_only(i, axis, axis);
  s.follow_only(4, 0, axis);
  s.output_axes = {2 * axis, axis, axis};
}

// The inputs are the query, key and value, the mask, the past key and value, and the lengths.
void attention(Step& s) {
  for (const size_t i : {0, 1, 2, 4, 5, 6}) s.follow_only(i);
  s.follow_aligned(3, axes_except(4, 1, 4));
  Shape result = s.c.shape(0);
  if (result.size() < 3 || s.rank(2) != s.rank(0)) throw ops::NotKnown();
  const Dim& width = s.c.shape(2).back();
  result.back() = result.size() == 4 ? width : width / s.c.integer("kv_num_heads") * s.c.integer("q_num_heads");
  s.output_types = {Type::tensor(s.c.dtype(0), result)};
  for (const size_t like : {1, 2, 0}) s.output_types.push_back(Type::tensor(s.c.dtype(like), Shape(4, Dim::unknown())));
}

// Without position ids, the cosines and sines have a batch axis themselves.
void rotary_embedding(Step& s) {
  s.follow_only(0);
  for (const int64_t i : s.c.has_input(3) ? Dims{3} : Dims{1, 2}) s.follow_only(i, 0, 0, Fit::kBroadcasts);
  s.output_types = {s.c.type(0)};
}

void packed_attention(Step& s) {
  const bool is_quantized = s.c.node().op_type == "QAttention";
  if (s.c.has_input(is_quantized ? 8 : 4) || s.c.has_output(1)) unsupported("has a cache, whose rows are not followed");
  s.follow_only(0);
  s.follow_only(is_quantized ? 5 : 3);
  if (!is_quantized) s.follow_only(5, 0, 0, Fit::kBroadcasts);
}

void multi_head_attention(Step& s) {
  for (const size_t i : {0, 1, 2, 4, 6, 7}) s.follow_only(i);
  s.follow_only(5, 0, 0, Fit::kBroadcasts);
}

// The inputs with rows are the tokens, the segments, the mask and the positions.
void embedding_norm(Step& s) {
  for (const size_t i : {0, 1, 7}) s.follow_only(i);
  if (s.c.node().op_type == "EmbedLayerNormalization") s.follow_only(8, 0, 0, Fit::kBroadcasts);
}

// These take a table of samples by features. Shape inference lacks most of them.
void classical_model(Step& s) {
  if (s.rank(0) != 2) refuse_mixing();
  s.follow_only(0);
  const std::string& name = s.c.node().op_type;
  const bool keeps_type = name == "ArrayFeatureExtractor" || name == "Imputer" || name == "TreeEnsemble";
  const DType labels = s.c.has("classlabels_strings") ? DType::kString : DType::kInt64;
  if (name.ends_with("Classifier")) s.output_types.push_back(Type::tensor(labels, Shape{Dim::unknown()}));
  s.output_types.push_back(Type::tensor(keeps_type ? s.c.dtype(0) : DType::kFloat32, Shape(2, Dim::unknown())));
}

}  // namespace assay::independence
