#include "assay/verify/detect/subgraphs.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/made_up.h"
#include "assay/ir/labels.h"
#include "assay/ir/scopes.h"
#include "assay/verify/detect/nodes.h"
#include "assay/verify/localize/fusion_search.h"

namespace assay::verify {
namespace {

// A subgraph is judged on so many runs in a sample, however many rounds the loops around it have. If its node is wrong
// and those show nothing, it is judged on more.
constexpr int kUsualBodyRuns = 3;
constexpr int kMostBodyRuns = 32;

constexpr int64_t kFewValues = 1024;

bool is_empty_sequence(const Tensor& value) { return value.is_sequence() && value.items().empty(); }

}  // namespace

SubgraphJudge::SubgraphJudge(const VerifyContext& context, Evidence& evidence, const Node& node, TensorMap values,
                             const std::set<std::string>& deployed_on_cpu)
    : context_(context),
      evidence_(evidence),
      node_(node),
      values_(std::move(values)),
      deployed_on_cpu_(deployed_on_cpu) {}

void SubgraphJudge::judge() {
  using State = Coverage::State;
  const bool is_trusted = context_.setup.trusted.contains(&node_);
  const Coverage::Reason not_run{
      context_.can_cut() ? "its branch or loop did not run, and no values were found on which it can"
                         : "its branch or loop did not run, and this engine cannot be given a part of the model",
      "give inputs that make it run, with --inputs"};
  for (Graph* body : node_.subgraphs()) {
    for (const Node* inner : all_nodes(*body)) {
      evidence_.record(*inner, inner->is("Constant") ? State::kRight : State::kVacuous, not_run);
      if (is_trusted) evidence_.record(*inner, State::kExempt, {"it is inside a node that is trusted"});
    }
  }
  const auto exempt_dead = [&](const Node& owner) {
    const std::optional<bool> condition = context_.fixed_condition(owner);
    Graph* dead = condition ? inputs::dead_subgraph(owner, *condition) : nullptr;
    for (const Node* inner : dead != nullptr ? all_nodes(*dead) : std::vector<Node*>())
      evidence_.record(*inner, State::kExempt, {"no input can make its branch or loop run"});
  };
  exempt_dead(node_);
  for (Graph* body : node_.subgraphs()) {
    for (const Node* inner : all_nodes(*body)) exempt_dead(*inner);
  }
  if (is_trusted) return;

  runs_ = inputs::run_bodies(context_.model, node_, values_);
  if (!context_.can_cut()) return;
  const bool is_new = !runs_.own.empty() && !evidence_.covered_bodies.contains(runs_.own[0].body);
  judge_runs(runs_, kUsualBodyRuns);
  if (is_new) judge_on_negatives(values_);
  const auto is_covered = [&](const Graph* body) { return evidence_.covered_bodies.contains(body); };
  // A merged decoder's other branch would get the prefill's empty cache here, which it never meets in use.
  const bool waits_for_step = evidence_.steps_follow && !context_.setup.is_body;
  if (!waits_for_step && !std::ranges::all_of(node_.subgraphs(), is_covered)) exercise();
}

void SubgraphJudge::judge_runs(const BodyRuns& runs, int most) {
  for (const inputs::BodyRun& run : runs.own) {
    if (node_.is("If") || runs.own.size() > 1) evidence_.covered_bodies.insert(run.body);
    // A loop that collects its results starts with an empty sequence, which not every engine takes as an input.
    if (&run != &runs.own.back() && std::ranges::any_of(run.feeds | std::views::values, is_empty_sequence)) continue;
    if (++evidence_.body_runs[run.body] > most) continue;
    const VerifyContext& inner = context_.body(node_, *run.body);
    const TensorMap feeds = inner.own_feeds(run.feeds);
    const auto is_fed = [&](const Value* input) { return feeds.contains(input->name); };
    if (!std::ranges::all_of(inner.model.graph->inputs, is_fed)) continue;
    judge_nodes(inner, evidence_, feeds, *start_taps(inner, evidence_, feeds), deployed_on_cpu_);
  }
}

// Among few values there may be no neighbourhood of negative ones, which a wrong padding or bound needs to show.
void SubgraphJudge::judge_on_negatives(const TensorMap& values) {
  const auto has_few = [&](const Value* value) {
    return !values.contains(value->name) || values.at(value->name).size() <= kFewValues;
  };
  if (!node_.is("If") || !std::ranges::all_of(node_.dependencies(), has_few)) return;
  const BodyRuns runs = inputs::run_bodies(context_.model, node_, inputs::made_negative(values));
  const MadeUpValues made_up(evidence_, text("{} got few negative values", describe(node_)));
  if (runs.is_valid) judge_runs(runs, 2 * kUsualBodyRuns);
}

// The node as a whole is run on the new values too, since an engine may compute a subgraph otherwise than a model.
void SubgraphJudge::exercise() {
  const auto [values, runs] =
      inputs::run_untaken(context_.model, node_, values_, context_.fixed_condition(node_).has_value());
  evidence_.covered_bodies.insert_range(node_.subgraphs());
  if (runs.own.size() <= (node_.is("If") ? 0 : runs_.own.size())) return;
  const MadeUpValues made_up(
      evidence_, node_.is("If") ? text("{} did not take this branch", describe(node_))
                                : text("{} ran {}", describe(node_), counted(std::ssize(runs_.own), "round")));
  judge_runs(runs, 2 * kUsualBodyRuns);
  judge_on_negatives(values);
  if (evidence_.failing.contains(node_.label) || evidence_.standing.nodes.contains(&node_)) return;
  const std::optional<Part> part = part_by_reference(context_, {&node_}, values);
  const TensorMap no_taps;
  std::optional<Mismatch> mismatch = part ? GroupTester(context_, no_taps, false).test(*part).mismatch : std::nullopt;
  if (mismatch && !accounts_for_fault(values, runs))
    evidence_.add(context_, WrongResult{WrongResult::Scope::kNodes, *std::move(mismatch), WrongResult::Alone::kWrong});
}

bool SubgraphJudge::has_blamed_node(const BodyRuns& runs, const Evidence::Blame& blame) {
  const auto is_blamed = [&](const Node* node) { return blame.labels.contains(node->label); };
  return std::ranges::any_of(runs.all,
                             [&](const Graph* body) { return std::ranges::any_of(body->nodes(), is_blamed); });
}

bool SubgraphJudge::accounts_for_fault(const TensorMap& values, const BodyRuns& runs) {
  if (!context_.can_cut()) return false;
  const auto is_explained = [&] { return has_blamed_node(runs, evidence_.standing); };
  if (!is_explained() && runs.own.size() == kUsualBodyRuns)
    judge_runs(inputs::run_bodies(context_.model, node_, values, kMostBodyRuns), kMostBodyRuns + 2 * kUsualBodyRuns);
  for (const inputs::BodyRun& run : runs.own) {
    const VerifyContext& inner = context_.body(node_, *run.body);
    if (!is_explained() && context_.engine().rewrites)
      FusionSearch(inner, evidence_, inner.own_feeds(run.feeds)).search_whole_model();
  }
  if (is_explained()) return true;
  if (!has_blamed_node(runs, evidence_.accepted)) return false;
  evidence_.record(node_, Coverage::State::kNotJudged,
                   {"an accepted fault inside it changes its result, and could hide another"});
  return true;
}

Group SubgraphJudge::nodes_that_ran() const {
  Group nodes;
  for (const Graph* body : runs_.all) nodes.append_range(body->nodes());
  return nodes;
}

}  // namespace assay::verify
