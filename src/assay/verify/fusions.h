#pragma once

#include <deque>
#include <future>
#include <unordered_map>

#include "assay/verify/remedy.h"

namespace assay::verify {

// Taps keep an engine from fusing nodes, and most of its bugs are in fusions. So as the tapped run goes along, this
// runs windows of the model with nothing tapped inside, and shrinks each one that is wrong to the nodes that make it
// so.
class FusionJudge {
 public:
  FusionJudge(Trial& trial, TensorMap feeds);

  // The engine's value, from the tapped run.
  void keep(const Value& value, const Tensor& tap);

  // Empty once no window needs it.
  [[nodiscard]] Tensor kept(const Value& value) const;

  // A node that was wrong in the tapped run, and is right on its own.
  void suspect(Mismatch mismatch) { suspects_.push_back(std::move(mismatch)); }

  // The tapped run is done with this node.
  void pass(const Node& node);

  // Reports what was found.
  void finish();

 private:
  struct Started {
    Group group;
    TensorMap taps;
    std::optional<Part> part;
    std::future<std::vector<Tensor>> results;
  };

  void start(size_t window);
  void settle(size_t leave);
  [[nodiscard]] Outcome judge(const Prober& prober, const Part& part, const std::vector<Tensor>& results) const;
  void search(const Prober& prober, Group group, Outcome outcome);
  void confirm(size_t first);
  void search_beside(const Prober& prober, const Group& culprit, const Group& neighbourhood);

  Trial& trial_;
  TensorMap feeds_;
  std::vector<Group> windows_;
  size_t next_ = 0;
  std::unordered_map<const Value*, size_t> last_window_;
  std::unordered_map<const Value*, Tensor> taps_;
  std::deque<Started> started_;
  std::vector<Mismatch> suspects_;
  std::deque<Culprit> found_;
  std::set<const Culprit*> seen_tapped_;  // those that made a node wrong in the tapped run
};

// Looks for faults in all of the model at once, but for the nodes that were blamed, and reports them. That finds
// fusions that no window holds. It taps the model once or twice more.
void search_whole_model(Trial& trial, const TensorMap& feeds);

}  // namespace assay::verify
