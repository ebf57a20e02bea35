#pragma once

#include <deque>
#include <future>
#include <unordered_map>

#include "assay/engines/side_by_side.h"
#include "assay/verify/localize/fusion_search.h"

namespace assay::verify {

// Taps keep an engine from fusing nodes, and most of its bugs are in fusions. So as the tapped run goes along, this
// runs windows of the model with nothing tapped inside.
class FusionJudge {
 public:
  FusionJudge(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
              const std::set<std::string>& deployed_on_cpu);

  // The engine's value, from the tapped run.
  void keep(const Value& value, const Tensor& tap);

  // Empty once no window needs it.
  [[nodiscard]] Tensor kept(const Value& value) const;

  // A node that was wrong in the tapped run, and is right on its own.
  void suspect(Mismatch mismatch) { search_.suspect(std::move(mismatch)); }

  // Whether the CPU has the node in the deployed model too. An engine works out sizes and constants there, or once as
  // it loads the model.
  [[nodiscard]] bool belongs_on_cpu(const std::string& label) const { return on_cpu_.contains(label); }

  // A node that the device or the converter takes only when it is fused, such as the Erf of a GELU. A window must speak
  // for it, or else it is not judged for that reason.
  void await_window(const Node& node, const Coverage::Reason& reason) {
    awaited_.try_emplace(node.label, &node, reason);
  }

  // The tapped run is done with this node.
  void pass(const Node& node);

  // Adds what was found to the evidence.
  void finish();

 private:
  struct Started {
    Group group;
    TensorMap taps;
    std::optional<Part> part;
    std::optional<size_t> place;  // in its batch
    std::shared_future<std::vector<engines::RunResult>> batch;
  };

  void start(size_t window);
  void launch_batch();
  void settle(Started& window);
  [[nodiscard]] GroupTester tester_for(const Group& group, const TensorMap& taps) const;
  void judge_rest(const TensorMap& taps, Group group, Outcome outcome);

  const VerifyContext& context_;
  Evidence& evidence_;
  const TensorMap& feeds_;
  std::set<std::string> on_cpu_;
  std::map<std::string, std::pair<const Node*, Coverage::Reason>> awaited_;
  std::set<const Node*> seen_on_device_;
  FusionSearch search_;
  std::vector<Group> windows_;
  size_t next_ = 0;
  std::unordered_map<const Value*, size_t> last_window_;
  std::unordered_map<const Value*, Tensor> taps_;
  std::deque<Started> started_;
  size_t batch_size_ = 1;
  std::vector<engines::Job> waiting_;  // for the batch to fill
  size_t batches_ = 0;
};

}  // namespace assay::verify
