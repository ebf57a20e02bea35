#pragma once

#include "assay/ops/compose.h"

// What the classifiers and regressors of ai.onnx.ml share.
namespace assay::ops {

// Input 0 as [samples, features], in a float type. A vector is one sample.
Item features_of(Composer& k);

// An attribute that lists floats, as a constant of the type of `like`. It is empty if the node lacks the attribute.
Item listed_floats(Composer& k, std::string_view name, const Item& like);

// The attribute classlabels_strings, or else the one of that name, which lists integers.
Tensor class_labels(ShapeContext& c, std::string_view of_integers);

// Applies the attribute post_transform to [samples, scores], and gives float32.
Item post_transformed(Composer& k, const Item& scores);

// Sets output 0 to the label of each sample's highest score. Where rounding can put another first, that is right too.
void set_best_labels(EvalContext& c, const Estimate& scores, const Tensor& labels);

}  // namespace assay::ops
