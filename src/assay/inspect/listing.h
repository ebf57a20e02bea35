#pragma once

#include "assay/interp/inference.h"

// A graph as text for people. Unlike ONNX's text format it has every tensor's shape, and no large weights.
namespace assay::inspect {

std::vector<std::string> listing_of(const Model& model, const interp::Inference& types);

// "[3,3]", "\"reflect\"", "float32[64]"
std::string text_of(const Attribute& attribute);

}  // namespace assay::inspect
