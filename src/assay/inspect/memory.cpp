#include "assay/inspect/memory.h"

#include <algorithm>

#include "assay/ir/cut_out.h"

namespace assay::inspect {

Peak peak_of(const Graph& graph, const interp::Inference& types) {
  struct Life {
    const Value* value;
    size_t first, last;  // steps
    int64_t bytes;
  };
  const std::vector<Node*>& nodes = graph.nodes();
  const std::unordered_set<const Node*> fixed = static_nodes(graph);
  Peak peak;
  std::vector<Life> lives;
  std::unordered_map<const Value*, size_t> places;
  const auto begin = [&](const Value* value, size_t step) {
    if (value == nullptr) return;
    const Type& type = types.type_of(*value);
    const std::optional<Dims> dims = type.dims();
    if (!dims || type.dtype == DType::kUndefined) {
      ++peak.unsized;
      return;
    }
    places[value] = lives.size();
    lives.push_back({value, step, step, static_cast<int64_t>(byte_size(type.dtype, count_of(*dims)))});
  };
  const auto extend = [&](const Value* value, size_t step) {
    if (const auto place = places.find(value); place != places.end()) lives[place->second].last = step;
  };
  if (nodes.empty()) return peak;
  for (const Value* input : graph.required_inputs()) begin(input, 0);
  for (size_t step = 0; step < nodes.size(); ++step) {
    if (fixed.contains(nodes[step])) continue;
    for (const Value* input : nodes[step]->dependencies()) extend(input, step);
    for (const Value* output : nodes[step]->outputs()) begin(output, step);
  }
  for (const Value* output : graph.outputs) extend(output, nodes.size() - 1);

  std::vector<Dim> changes(nodes.size() + 1);
  for (const Life& life : lives) {
    changes[life.first] = changes[life.first] + life.bytes;
    changes[life.last + 1] = changes[life.last + 1] - life.bytes;
  }
  size_t worst = 0;
  Dim bytes;
  for (size_t step = 0; step < nodes.size(); ++step) {
    bytes = bytes + changes[step];
    if (bytes.value() <= peak.bytes) continue;
    peak.bytes = bytes.value();
    worst = step;
  }
  peak.node = nodes[worst]->label;
  for (const Life& life : lives) {
    if (life.first <= worst && worst <= life.last)
      peak.alive.push_back({life.value->name, types.type_of(*life.value), life.bytes});
  }
  std::ranges::stable_sort(peak.alive, std::greater{}, &Peak::Alive::bytes);
  return peak;
}

}  // namespace assay::inspect
