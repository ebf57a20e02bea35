#pragma once

#include "assay/repair/rule.h"

namespace assay::repair {

// One way to write one node.
struct Edit {
  const RepairRule* rule = nullptr;
  int form = 0;
};

// Applies repair rules to a copy of a model. Each edit is checked on the reference first, as those of `optimize` are.
class Editor {
 public:
  using Links = std::set<const Value*>;
  // Whether a new node may be written.
  using Accepts = std::function<bool(const Node&, const rewrite::Patch&)>;

  struct Outcome {
    enum class Kind : uint8_t { kDone, kNothingToChange, kImpossible };

    Kind kind = Kind::kDone;
    std::string reason;  // why it is impossible
  };

  // The feeds give the sizes at which edits are checked.
  Editor(const Model& model, const TensorMap& feeds, Accepts accepts = nullptr);

  [[nodiscard]] const Model& model() const { return context_.model; }
  [[nodiscard]] const rewrite::RewriteContext& context() const { return context_; }

  // The edits that can be drafted for a node of model(), in the order of the rules. Nothing is changed or checked.
  std::vector<Edit> edits_for(const Node& node, const Links& links);

  // The result of each node that only hands a value on, with that value. An engine takes such nodes out first.
  std::map<const Value*, const Value*> no_ops();

  Outcome apply(const Edit& edit, const Node& node, const Links& links = {});

  // The same for a draft that is no rule's. It is not checked.
  void apply_as_is(std::string_view name, const Node& node, const std::function<bool(Draft&)>& write);

  // The edited model. No edit may follow.
  Model finish();

 private:
  Outcome draft(const std::function<bool(Draft&)>& write, Draft& draft) const;
  static void commit(std::string_view name, const Node& node, rewrite::Patch& patch);

  rewrite::RewriteContext context_;
  rewrite::Patch::Allows allows_;
  Accepts accepts_;
};

}  // namespace assay::repair
