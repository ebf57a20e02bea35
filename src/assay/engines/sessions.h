#pragma once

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

  // Of an engine that shows tensors in place: those that it can of `names`. The model is the same in each call.
  TensorMap show(const Model& model, const TensorMap& feeds, const std::vector<std::string>& names);

  [[nodiscard]] const Info& info() const { return engine_.info(); }

 private:
  Engine& engine_;
  std::mutex mutex_;
  size_t left_;
  std::map<std::string, std::shared_ptr<Session>> kept_;
  std::unique_ptr<Session> showing_;
};

}  // namespace assay::engines
