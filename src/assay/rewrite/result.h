#pragma once

#include "assay/diff/diff.h"
#include "assay/rewrite/driver.h"

// What `optimize` and `convert` share: a new model is compared with the old one, and only then written.
namespace assay::rewrite {

struct Census {
  int64_t nodes = 0;  // with functions inlined, and with those of subgraphs
  int64_t weight_bytes = 0;
  int64_t opset = 0;
  std::map<std::string, int64_t> operators;

  static Census of(const Model& model);
};

struct Destination {
  Path path;
  std::optional<bool> has_data_file;  // by default as the old model
};

struct Result {
  Census before, after;
  Log log;
  std::shared_ptr<const Graph> approved;  // a graph that has already passed ONNX's checker
  std::optional<diff::Report> compared;
  std::vector<Finding> findings;
  std::vector<Path> written;
};

// Whether the old model had weights worth saving, and the new one saves under a tenth of them.
bool is_hardly_smaller(const Result& result);

// Adds to `result` the findings on its log. Unless the checker rejects the new model, or it differs on `inputs`, it is
// then written. Without `inputs` it is not compared.
void deliver(const Model& old, const Model& made, const inputs::Options* inputs, const Destination& destination,
             Result& result);

}  // namespace assay::rewrite
