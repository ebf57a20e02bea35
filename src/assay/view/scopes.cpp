#include "assay/view/scopes.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "assay/base/text.h"
#include "assay/io/provenance.h"

namespace assay::view {
namespace {

constexpr size_t kDeepest = 24;
constexpr size_t kMostHoisted = 16;
constexpr int kFewestGroupedConstants = 4;

using Scopes = std::vector<Scope>;
using KnownScopes = std::vector<std::optional<Scopes>>;

// With `drops_last`, the last part of the path names the node or the weight itself, and is no scope.
Scopes scopes_in(std::string_view path, char separator, bool drops_last) {
  Scopes scopes;
  for (std::string& part : split(path, separator)) {
    if (!part.empty() && scopes.size() < kDeepest) scopes.push_back({std::move(part)});
  }
  if (drops_last && !scopes.empty()) scopes.pop_back();
  return scopes;
}

std::optional<Scopes> by_module(const Node& node) {
  const std::optional<Source> source =
      node.rest.empty() && !node.name.starts_with('/') ? std::nullopt : io::source_of(node);
  if (!source && !node.name.starts_with('/')) return std::nullopt;
  if (!source) {
    // It is split as its neighbours' modules are, so that "/layers.0/norm/Fused" lies in the same layer as they do.
    std::string path = node.name.substr(0, node.name.rfind('/'));
    std::ranges::replace(path, '/', '.');
    return scopes_in(path, '.', false);
  }
  Scopes scopes = scopes_in(source->module, '.', false);
  std::map<std::string, std::string> classes = io::module_classes_of(node);
  std::string path;
  for (Scope& scope : scopes) scope.kind = classes[path += (path.empty() ? "" : ".") + scope.name];
  return scopes;
}

// TensorFlow joins the names of fused nodes with semicolons.
std::optional<Scopes> by_name(const Node& node) {
  const std::string name = node.name.substr(0, node.name.find(';'));
  return name.contains('/') ? std::optional(scopes_in(name, '/', true)) : std::nullopt;
}

// The node that reads "layer1.0.conv1.weight" is put in layer1.0, so that the nodes after it can share that scope.
std::optional<Scopes> by_weight(const Node& node) {
  for (const Value* input : node.inputs()) {
    if (input == nullptr || !input->is_weight() || input->uses().size() > 1) continue;
    if (Scopes scopes = scopes_in(input->name, '.', true); !scopes.empty()) {
      scopes.pop_back();
      return scopes;
    }
  }
  return std::nullopt;
}

void keep_common_prefix(std::optional<Scopes>& common, const std::optional<Scopes>& other) {
  if (!common) common = other;
  if (!common || !other) return;
  common->erase(std::ranges::mismatch(*common, *other, {}, &Scope::name, &Scope::name).in1, common->end());
}

// Gives each node without a scope the innermost scope that holds all its neighbours.
void adopt_common(KnownScopes& known, const std::vector<Leaf>& leaves) {
  KnownScopes of_readers(known.size());
  for (size_t i = known.size(); i-- > 0;) {
    if (!known[i]) {
      known[i] = of_readers[i];
      for (const int source : leaves[i].sources) keep_common_prefix(known[i], known[source]);
    }
    for (const int source : leaves[i].sources) {
      if (!known[source]) keep_common_prefix(of_readers[source], known[i]);
    }
  }
}

void adopt_latest(KnownScopes& known, const std::vector<Leaf>& leaves) {
  for (size_t i = 0; i < known.size(); ++i) {
    if (!known[i] && !leaves[i].sources.empty()) known[i] = known[std::ranges::max(leaves[i].sources)];
  }
}

size_t shared_depth(const Scopes& a, const Scopes& b) {
  return std::ranges::mismatch(a, b, {}, &Scope::name, &Scope::name).in1 - a.begin();
}

// When each layer computes the same, as with a mask, an exporter keeps only the first layer's nodes. Those are moved
// out of it, so that it is like the others.
void hoist_shared(std::vector<Leaf>& leaves) {
  std::vector<std::vector<int>> readers(leaves.size());
  for (const auto [i, leaf] : std::views::enumerate(leaves)) {
    for (const int source : leaf.sources) readers[source].push_back(static_cast<int>(i));
  }
  for (const auto [i, leaf] : std::views::enumerate(leaves)) {
    size_t depth = leaf.scopes.size();
    for (const int reader : readers[i]) depth = std::min(depth, shared_depth(leaf.scopes, leaves[reader].scopes));
    std::unordered_set<std::string_view> users;
    for (const int reader : readers[i]) {
      if (depth < leaves[reader].scopes.size()) users.insert(leaves[reader].scopes[depth].name);
    }
    if (depth == leaf.scopes.size() || users.size() < 3 || !users.contains(leaf.scopes[depth].name)) continue;
    std::vector moved{static_cast<int>(i)};
    for (size_t next = 0; next < moved.size() && moved.size() <= kMostHoisted; ++next) {
      for (const int source : leaves[moved[next]].sources) {
        if (shared_depth(leaf.scopes, leaves[source].scopes) > depth && !std::ranges::contains(moved, source))
          moved.push_back(source);
      }
    }
    if (moved.size() > kMostHoisted ||
        std::ranges::any_of(moved, [&](int each) { return leaves[each].parameters > 0; }))
      continue;
    size_t level = depth;
    for (const int each : moved) {
      for (const int source : leaves[each].sources) {
        if (!leaves[source].op.empty()) level = std::min(level, shared_depth(leaf.scopes, leaves[source].scopes));
      }
    }
    for (const int each : moved) leaves[each].scopes.resize(level);
  }
}

}  // namespace

Calls calls_in(const Model& file, const Model& flat) {
  Calls calls;
  if (file.graph == flat.graph) return calls;
  std::unordered_set<std::string_view> kept;
  for (const Node* node : flat.graph->nodes()) kept.insert(node->label);
  std::vector<const Node*> chain;
  const auto visit = [&](this const auto& self, const Graph& graph, const std::string& path) -> void {
    for (const Node* node : graph.nodes()) {
      const std::string label = path + node->label;
      const Function* function = file.function_called_by(*node);
      if (function == nullptr || kept.contains(label)) {
        if (!chain.empty()) calls[label] = chain;
        continue;
      }
      chain.push_back(node);
      self(*function->body, label + "/");
      chain.pop_back();
    }
  };
  visit(*file.graph, "");
  return calls;
}

void find_scopes(std::span<const Node* const> nodes, const Calls& calls, std::vector<Leaf>& leaves) {
  const auto chain_of = [&](const Node& node) {
    const auto found = calls.find(node.label);
    return found != calls.end() ? std::span(found->second) : std::span<const Node* const>();
  };
  KnownScopes known;
  for (const auto way : {by_module, by_name, by_weight}) {
    known.clear();
    for (const Node* node : nodes) known.push_back(way(chain_of(*node).empty() ? *node : *chain_of(*node)[0]));
    const auto is_nested = [](const std::optional<Scopes>& scopes) { return scopes && !scopes->empty(); };
    if (way == by_weight) adopt_latest(known, leaves);
    if (std::ranges::count_if(known, is_nested) * 4 >= std::ssize(nodes)) break;
  }
  adopt_common(known, leaves);
  for (size_t i = 0; i < nodes.size(); ++i) leaves[i].scopes = known[i].value_or(Scopes());
  hoist_shared(leaves);
  // A merged decoder's step gives an empty constant for each cache that it leaves as it is.
  const auto is_loose_constant = [&](size_t i) {
    return nodes[i]->is("Constant") && std::ranges::all_of(nodes[i]->outputs(), [](const Value* output) {
             return output != nullptr && output->uses().empty();
           });
  };
  auto loose = std::views::iota(size_t{0}, nodes.size()) | std::views::filter(is_loose_constant);
  if (std::ranges::distance(loose) >= kFewestGroupedConstants) {
    for (const size_t i : loose) leaves[i].scopes = {{"constant outputs"}};
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Node* call : chain_of(*nodes[i])) leaves[i].scopes.push_back({call->label, call->op_name(), call});
  }
}

}  // namespace assay::view
