#include "assay/view/dot.h"

#include <nlohmann/json.hpp>
#include <ranges>
#include <unordered_set>

#include "assay/base/error.h"
#include "assay/base/process.h"
#include "assay/base/progress.h"
#include "assay/base/unicode.h"

namespace assay::view {
namespace {

constexpr size_t kLongestLine = 120;
constexpr size_t kMostLines = 8;
constexpr size_t kMostDrawn = 3000;

// In a label, Graphviz reads backslashes and HTML's entities.
std::string label_of(const std::vector<std::string>& lines) {
  std::vector<std::string> safe;
  for (const std::string& line : lines | std::views::take(kMostLines)) {
    const std::u32string characters = from_utf8(printable(line));
    std::string& escaped = safe.emplace_back();
    for (const char32_t c : characters | std::views::take(kLongestLine)) {
      if (c == '"' || c == '\\') escaped += '\\';
      if (c != 0xfffe && c != 0xffff) escaped += c == '&' ? "&amp;" : to_utf8({&c, 1});
    }
    if (characters.size() > kLongestLine) escaped += "...";
  }
  return '"' + join(safe, "\\n") + '"';
}

void collect_wrong(const io::Json& json, std::unordered_set<std::string>& labels) {
  if (!json.is_structured()) return;
  if (json.contains("severity") && json.contains("nodes") && json["severity"] == "error") {
    for (const io::Json& label : json["nodes"]) {
      if (label.is_string()) labels.insert(label.get<std::string>());
    }
  }
  for (const io::Json& inner : json) collect_wrong(inner, labels);
}

class DotWriter {
 public:
  explicit DotWriter(const Page& page) : document_(*page.models.at(0)) {
    for (const Overlay& overlay : page.overlays) collect_wrong(*overlay.report, wrong_);
  }

  std::string write() {
    out_ =
        "digraph model {\n  graph [fontname=Helvetica, fontsize=11, labeljust=l, style=rounded, color=gray70];\n"
        "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", fillcolor=white];\n"
        "  edge [fontname=Helvetica, fontsize=9, color=gray40, fontcolor=gray30, arrowsize=0.6];\n";
    add_graph(0);
    for (const auto& [tensor, reader] : uses_) {
      if (const auto producer = producers_.find(tensor); producer != producers_.end())
        out_ += text("  {} -> {} [label={}];\n", producer->second, reader,
                     label_of({" " + document_.tensors[tensor].type.to_text()}));
    }
    return out_ + "}\n";
  }

 private:
  void add_end(const std::string& id, int tensor) {
    out_ += text("  {} [label={}, fillcolor=gray90];\n", id, label_of({document_.tensors[tensor].name}));
  }

  void add_graph(int index) {
    const GraphEntry& graph = document_.graphs[index];
    for (const int tensor : graph.inputs) add_end(producers_[tensor] = text("input{}", tensor), tensor);
    add_children(document_.blocks[graph.root]);
    for (const auto [i, tensor] : std::views::enumerate(graph.outputs))
      add_end(uses_.emplace_back(tensor, text("output{}_{}", index, i)).second, tensor);
  }

  void add_children(const Block& block) {
    for (const auto& [is_block, index] : block.children) {
      if (!is_block) {
        add_node(index);
        continue;
      }
      out_ += text("  subgraph cluster_block{} {{\n  label={};\n", index, label_of({document_.blocks[index].name}));
      add_children(document_.blocks[index]);
      out_ += "  }\n";
    }
  }

  void add_node(int index) {
    const NodeEntry& node = document_.nodes[index];
    const std::string id = text("node{}", index);
    std::vector<std::string> lines{node.op, node.label};
    for (const int input : node.inputs | std::views::filter([](int each) { return each >= 0; })) {
      const TensorEntry& tensor = document_.tensors[input];
      if (!tensor.role.empty())
        lines.push_back(tensor.elements.empty() || tensor.may_be_weights ? tensor.type.to_text() : tensor.elements);
      uses_.emplace_back(input, id);
    }
    for (const int output : node.outputs) {
      if (output >= 0) producers_[output] = id;
    }
    out_ += text("  {} [label={}{}];\n", id, label_of(lines),
                 wrong_.contains(node.label) ? ", color=red3, fillcolor=mistyrose, penwidth=2" : "");
    for (const AttributeEntry& attribute : node.attributes) {
      for (const int graph : attribute.graphs) {
        out_ += text("  subgraph cluster_graph{} {{\n  label={};\n", graph, label_of({attribute.name}));
        add_graph(graph);
        out_ += "  }\n";
        for (size_t i = 0; i < document_.graphs[graph].outputs.size(); ++i)
          out_ += text("  output{}_{} -> {} [style=dashed];\n", graph, i, id);
      }
    }
  }

  const Document& document_;
  std::unordered_set<std::string> wrong_;
  std::unordered_map<int, std::string> producers_;
  std::vector<std::pair<int, std::string>> uses_;
  std::string out_;
};

}  // namespace

std::string dot_of(const Page& page) { return DotWriter(page).write(); }

std::string picture_of(const Page& page, const std::string& format) {
  const std::string instead = "write .dot or .html, or use the viewer's own export";
  if (const size_t nodes = page.models.at(0)->nodes.size(); nodes > kMostDrawn)
    throw Error(Cause::kBadInput, text("Graphviz is given at most {} nodes, and this model has {}", kMostDrawn, nodes),
                instead);
  const Progress progress("Graphviz is drawing");
  // Without the limits, a model with long edges takes it many minutes.
  const std::vector<std::string> command{"dot", "-T" + format, "-Gnslimit=2", "-Gnslimit1=2"};
  std::optional<Finished> done = run_program(command, dot_of(page));
  if (!done) throw Error(Cause::kUnavailable, "Graphviz's `dot` is not on the path", "install Graphviz; or " + instead);
  if (!done->has_succeeded)
    throw Error(Cause::kUnavailable, text("Graphviz failed: {}", trim(done->complaint)), instead);
  return std::move(done->output);
}

}  // namespace assay::view
