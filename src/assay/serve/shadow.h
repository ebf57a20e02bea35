#pragma once

#include "assay/serve/instance.h"

namespace assay::serve {

// Checks a fraction of the answers against the reference. Each check runs `assay verify` in a process of the lowest
// priority, so that it takes neither the server's time nor its memory. An answer is skipped if the checks are behind.
class Shadow {
 public:
  explicit Shadow(const Options& options);

  // May be called from any thread. `precision` has the engine options that give the precision to check against.
  void offer(Instance::Shared& model, const std::string& precision, const TensorMap& feeds,
             std::span<const Tensor> outputs);

 private:
  struct Answer {
    Instance::Shared* model = nullptr;
    std::string precision;
    std::vector<NamedTensor> inputs, outputs;
  };

  void work(const std::stop_token& stop);
  std::string check(const Answer& answer, const std::stop_token& stop);
  void log_finding(const Answer& answer, Finding finding);

  double share_;
  Path folder_;

  std::mutex mutex_;
  std::condition_variable_any has_grown_;
  std::map<const Instance::Shared*, double> credits_;
  std::deque<Answer> answers_;

  int logged_ = 0;
  std::jthread thread_;
};

}  // namespace assay::serve
