#pragma once

#include "assay/serve/instance.h"

namespace assay::serve {

// Holds a share of the answers to the reference. Each check is `assay verify` in a process of the lowest priority, so
// that neither its time nor its memory is the server's. An answer that is drawn while the checks are behind is skipped.
class Shadow {
 public:
  explicit Shadow(const Options& options);

  // From any thread. `precision` has the options that say what the engine is held to.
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
  void tell(const Answer& answer, Finding finding);

  double share_;
  Path folder_;

  std::mutex mutex_;
  std::condition_variable_any has_grown_;
  std::map<const Instance::Shared*, double> credits_;
  std::deque<Answer> answers_;

  int told_ = 0;
  std::jthread thread_;
};

}  // namespace assay::serve
