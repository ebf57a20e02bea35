#include "assay/cli/verify.h"
#include "assay/ops/estimate.h"

namespace assay::cli {
namespace {

Datum unjudged_record(const verify::Unjudged& unjudged) {
  return record("Unjudged", "A node or an output that was not judged.",
                {{"name", unjudged.name, "Its name"}, {"reason", unjudged.reason, "Why not"}});
}

Datum score_record(const std::pair<std::string, double>& scored) {
  return record("Score", "How far a node's result is from the reference's.",
                {{"node", scored.first, "Its name"},
                 {"score", finite_or_null(scored.second), "Its worst value's error, in standard deviations"}});
}

}  // namespace

Datum run_record(const verify::Run& run) {
  constexpr std::array kDeployed{"same-as-tapped", "within-rounding", "right-in-parts", "not-judged", "wrong"};
  return record(
      "Run", "One engine's results.",
      {{"engine", engine_record(run.engine), "What was judged"},
       {"spec", run.spec_string, "The engine, as it was given"},
       {"verdict", verdict_word(run.verdict), "Whether it computes the model correctly"},
       {"summary", summary_of(run), "The report's last line"},
       {"excused", run.is_excused, "Whether all that was left unjudged is in the file of accepted findings"},
       {"findings", finding_list(run.findings), "Those on this engine"},
       {"nodes_judged", run.nodes_judged, "How many were judged on every sample, right or wrong"},
       {"unjudged_nodes", list_of(run.unjudged_nodes, unjudged_record), "The nodes that could not be judged"},
       {"exempt_nodes", list_of(run.exempt_nodes, unjudged_record),
        "The nodes that are trusted, that no input can make run, or that the reference computed in the engine's place"},
       {"exercised_nodes", run.exercised_nodes,
        "The nodes that were judged on values of assay's own, since a sample left them idle"},
       {"groups_judged", run.groups_judged, "The windows in which fusions were judged, over all samples"},
       {"groups_unjudged", run.groups_unjudged, "The windows in which they could not be"},
       {"closest", or_null(!run.closest_node.empty(), score_record({run.closest_node, run.closest_score})),
        "The right node with the highest score; null if all were exact"},
       {"bar", kBar, "The score past which a value is wrong"},
       {"scores", list_of(run.scores, score_record), "Each node whose result was seen"},
       {"deployed", one_of("Deployed", kDeployed, run.deployed), "What was found of the untouched model's outputs"},
       {"unjudged_outputs", list_of(run.unjudged_outputs, unjudged_record), "The outputs that could not be judged"},
       {"seconds", run.seconds, "How long it took"},
       // verify_many() adds this to runs that are already written, since they may come from a cluster.
       {"model", only_if(false, ""), "The file, if there are several"}});
}

Keys subject_keys(const verify::Report& report) {
  const auto input_record = [](const auto& input) { return tensor_record(input.first, input.second); };
  return {digest_key(),
          {"nodes", report.nodes, "The number of nodes, with those in subgraphs, and with functions inlined"},
          {"samples", report.samples, "Each sample's name"},
          {"inputs", list_of(report.inputs, input_record), "The tensors of the first sample"}};
}

Datum verify_report(const verify::Report& report) {
  Keys keys{{"model", report.model, "The file"}};
  keys.append_range(subject_keys(report));
  keys.push_back({"runs", list_of(report.runs, run_record), "One for each `--engine`"});
  keys.push_back({"notes", finding_list(report.notes), "Findings that concern no one engine"});
  return record("VerifyReport", "", keys);
}

}  // namespace assay::cli
