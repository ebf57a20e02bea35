#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "assay/engines/engine.h"

namespace assay::engines {

// Keeps cut-outs loaded from one sample to the next, since loading one takes longer than running it.
class Sessions {
 public:
  // `budget` is the bytes of weights and tensors in the sessions that are kept.
  Sessions(Engine& engine, size_t budget) : engine_(engine), left_(budget) {}

  // The cut-out's outputs. It is known again by the names and types of its inputs and outputs, and its size.
  std::vector<Tensor> run(const Model& part, const TensorMap& feeds, bool is_aside = false);

 private:
  Engine& engine_;
  std::mutex mutex_;
  size_t left_;
  std::map<std::string, std::shared_ptr<Session>> kept_;
};

}  // namespace assay::engines
