#include "unit/support.h"

#include "assay/base/random.h"
#include "assay/interp/evaluate.h"
#include "assay/interp/frame.h"
#include "assay/io/model_text.h"

namespace assay::test {

Model parse(const std::string& graph, int opset) {
  return io::parse_model(text(R"(<ir_version: 10, opset_import: ["" : {}, "local" : 1]> {})", opset, graph));
}

Tensor floats(Dims dims, const std::vector<double>& values) {
  return tensor_of(DType::kFloat32, std::move(dims), values);
}

Tensor integers(Dims dims, const std::vector<int64_t>& values, DType dtype) {
  return tensor_of(dtype, std::move(dims), values);
}

Tensor normal(const Dims& dims, uint64_t seed, double mean, double deviation) {
  Random random(seed);
  std::vector<double> values(count_of(dims));
  for (double& value : values) value = mean + deviation * random.normal();
  return floats(dims, values);
}

Estimate estimate(const Model& model, const TensorMap& feeds) {
  static const Profile kProfile;
  interp::Frame frame(*model.graph, feeds);
  Estimate last;
  for (const Node* node : model.graph->nodes()) {
    const std::vector<Estimate> outputs =
        interp::evaluate(*node, frame, {model, {ops::RoundingMode::Kind::kBars, &kProfile}});
    last = outputs[0];
    frame.finish(*node, outputs);
  }
  return last;
}

std::string error_of(Cause cause, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.cause() == cause ? error.what() : "an error of another cause";
  }
  return "no error";
}

}  // namespace assay::test
