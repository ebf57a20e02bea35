#include "assay/engines/side_by_side.h"

#include <ranges>

#include "assay/ir/copier.h"

namespace assay::engines {
namespace {

Job as_one(const std::vector<Job>& jobs) {
  Job all{jobs[0].model};
  all.model.graph = std::make_shared<Graph>();
  Graph& graph = *all.model.graph;
  graph.name = jobs[0].model.graph->name;
  for (const auto [index, job] : std::views::enumerate(jobs)) {
    const Graph& part = *job.model.graph;
    Copier copier;
    copier.prefix = text("part{}_", index);
    for (const auto& value : part.values()) {
      Value& copy = copier.add(graph, *value);
      std::tie(copy.type, copy.weight) = std::tie(value->type, value->weight);
    }
    for (const Node* node : part.nodes()) {
      Node& copy = copier.copy_node(graph, *node);
      copy.name = copy.label = copier.prefix + node->label;
    }
    for (const auto member : {&Graph::inputs, &Graph::outputs, &Graph::weights}) {
      for (const Value* value : part.*member) (graph.*member).push_back(copier.copy_of(value));
    }
    for (const auto& [name, tensor] : job.feeds) all.feeds[copier.prefix + name] = tensor;
  }
  return all;
}

}  // namespace

std::vector<RunResult> run_side_by_side(Runner& runner, const std::vector<Job>& jobs, const Runner::Request& request) {
  std::vector<RunResult> results;
  if (jobs.size() > 1) {
    const Job all = as_one(jobs);
    Runner::Request tentative = request;
    tentative.is_tentative = true;
    if (const RunResult together = runner.run(all.model, all.feeds, tentative)) {
      std::span rest(together->tensors);
      for (const Job& job : jobs) {
        results.emplace_back(RunOutputs{{std::from_range, rest.first(job.model.graph->outputs.size())}});
        rest = rest.subspan(job.model.graph->outputs.size());
      }
      return results;
    }
  }
  for (const Job& job : jobs) results.push_back(runner.run(job.model, job.feeds, request));
  return results;
}

}  // namespace assay::engines
