#pragma once

#include <deque>

#include "assay/verify/evidence.h"
#include "assay/verify/group_tester.h"

namespace assay::verify {

// Traces wrong groups of one sample to the nodes that the engine fuses wrongly.
class FusionSearch {
 public:
  FusionSearch(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds)
      : context_(context), evidence_(evidence), feeds_(feeds) {}

  // The group without the nodes that are blamed already, and without those that cannot be judged.
  [[nodiscard]] Group unsettled_in(Group group) const;

  // A node that was wrong in the tapped run, and is right on its own. A fusion that is found beside it explains that.
  void suspect(Mismatch mismatch) { suspects_.push_back(std::move(mismatch)); }

  // Whether the group has such a node or reads from one, so that its taps prove nothing.
  [[nodiscard]] bool has_suspect_at(const Group& group) const;

  // As GroupTester::judge(), but quicker for a fault like one that was found.
  [[nodiscard]] Outcome judge(const GroupTester& tester, const Part& part, const std::vector<Tensor>& results) const;

  // Shrinks a wrong group, and blames the nodes that are left.
  void trace(const GroupTester& tester, const Mismatch& mismatch);

  // Confirms each fault among its neighbours, and adds it to the evidence. So are the suspects that none explains.
  void finish();

  // Looks for faults in all of the model at once, but for the nodes that were blamed. That finds fusions that no window
  // holds.
  void search_whole_model();

 private:
  struct Culprit {
    Mismatch mismatch;
    bool shows_when_tapped = false;  // It made a node wrong in the tapped run.
  };

  [[nodiscard]] bool can_test(const Node& node) const;
  [[nodiscard]] TensorMap taps_where(const std::function<bool(const Value&)>& is_wanted) const;
  void confirm(size_t first);
  void search_beside(const GroupTester& tester, const Group& culprit, const Group& neighbourhood);

  const VerifyContext& context_;
  Evidence& evidence_;
  const TensorMap& feeds_;
  std::vector<Mismatch> suspects_;
  std::deque<Culprit> found_;
};

}  // namespace assay::verify
