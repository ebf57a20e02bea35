#include "assay/view/document.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/inputs/options.h"
#include "assay/inputs/sizes.h"
#include "assay/inspect/memory.h"
#include "assay/io/digest.h"
#include "assay/io/model_file.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/view/tables.h"

namespace assay::view {
namespace {

constexpr size_t kMostConflicts = 20;

io::Properties facts_of(const Model& model) {
  std::vector<std::string> opsets;
  for (const Opset& opset : model.opsets)
    opsets.push_back(text("{} {}", canonical_domain(opset.domain).empty() ? "ai.onnx" : opset.domain, opset.version));
  io::Properties facts{{"format", text("ONNX, IR version {}", model.ir_version)},
                       {"opsets", join(opsets, ", ")},
                       {"producer", io::producer_of(model)},
                       {"graph", model.graph->name}};
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

void add_totals(Document& document, const interp::Inference* sized) {
  double flops = 0;
  int64_t uncounted = 0;
  for (const NodeEntry& node : document.nodes) flops += static_cast<double>(std::max<int64_t>(node.flops, 0));
  const Graph& graph = *document.model.graph;
  document.facts.emplace_back("nodes", std::to_string(all_nodes(*document.model.graph).size()));
  document.facts.emplace_back("parameters", in_short(static_cast<double>(document.parameters)));
  if (sized == nullptr) return;
  for (const Node* node : graph.nodes()) uncounted += sized->cost_of(*node).is_number() ? 0 : 1;
  document.facts.emplace_back(
      "FLOPs",
      in_short(flops) + (uncounted > 0 ? text(", without {} of unknown cost", counted(uncounted, "node")) : ""));
  const inspect::Peak peak = inspect::peak_of(graph, *sized);
  document.facts.emplace_back("activations", text("{}{} at the peak", peak.unsized > 0 ? "at least " : "",
                                                  in_short(static_cast<double>(peak.bytes), "B")));
  std::vector<std::string> chosen;
  for (const Value* input : graph.required_inputs()) {
    if (!input->type.dims()) chosen.push_back(text("{} {}", input->name, sized->type_of(*input).to_text()));
  }
  if (!chosen.empty()) document.facts.emplace_back("counted for", abridge(chosen));
}

}  // namespace

const std::string& Document::digest() const {
  if (known_digest.empty()) known_digest = io::digest_of(file);
  return known_digest;
}

Document open_document(const Path& path, const std::vector<std::string>& shapes) {
  const Progress progress("opening " + path.filename().string());
  io::Absences absences;
  Model file = io::load_model(path, &absences);
  Document document{
      .path = path, .file = file, .model = file, .facts = facts_of(file), .metadata = io::properties_of(file)};
  try {
    document.notes = put_in_order(file);
    document.model = inline_functions(file);
    document.is_in_order = true;
  } catch (const Error& error) {
    Finding& note = document.notes.emplace_back(finding_of(Rule::kNotInferred, error));
    note.message = "only the file's own shapes are shown: " + note.message;
  }
  for (const auto& [location, error] : absences) {
    document.missing_files.push_back(location);
    document.notes.push_back(
        {.rule = Rule::kMissingData, .severity = Severity::kWarning, .message = error.what(), .help = error.help()});
  }

  const Model& model = document.model;
  const interp::Types asked = inputs::apply_shapes(*model.graph, shapes);
  std::optional<interp::Inference> symbolic;
  std::optional<interp::Inference> sized;
  Inferences inferences;
  if (document.is_in_order) {
    inferences.symbolic = &symbolic.emplace(model, interp::with_named_axes(*model.graph, asked));
    const bool is_fixed = std::ranges::all_of(asked, [](const auto& input) { return input.second.dims().has_value(); });
    try {
      inferences.sized = is_fixed ? inferences.symbolic : &sized.emplace(model, inputs::choose_sizes(model, asked));
    } catch (const Error& error) {
      document.facts.emplace_back("FLOPs", text("not counted: {}", error.what()));
    }
    for (const auto& [node, error] : inferences.symbolic->conflicts() | std::views::take(kMostConflicts))
      document.notes.push_back({.rule = Rule::kShapeConflict,
                                .severity = Severity::kWarning,
                                .nodes = {node->label},
                                .message = error.what(),
                                .help = "`assay lint` says more"});
  }
  fill_tables(document, inferences, calls_in(file, model));
  add_totals(document, inferences.sized);
  return document;
}

}  // namespace assay::view
