#include "assay/inspect/memory.h"

#include <algorithm>

#include "assay/ir/cut_out.h"

namespace assay::inspect {

Peak peak_of(const Graph& graph, const interp::Inference& types) {
  struct LiveRange {
    const Value* value;
    size_t first, last;  // steps
    int64_t bytes;
  };
  const std::vector<Node*>& nodes = graph.nodes();
  const std::unordered_set<const Node*> fixed = static_nodes(graph);
  Peak peak;
  std::vector<LiveRange> live_ranges;
  std::unordered_map<const Value*, size_t> places;
  const auto begin = [&](const Value* value, size_t step) {
    if (value == nullptr) return;
    const Type& type = types.type_of(*value);
    const std::optional<Dims> dims = type.dims();
    if (!dims || type.dtype == DType::kUndefined) {
      ++peak.unsized;
      return;
    }
    places[value] = live_ranges.size();
    live_ranges.push_back({value, step, step, static_cast<int64_t>(byte_size(type.dtype, count_of(*dims)))});
  };
  const auto extend = [&](const Value* value, size_t step) {
    if (const auto place = places.find(value); place != places.end()) live_ranges[place->second].last = step;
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
  for (const LiveRange& range : live_ranges) {
    changes[range.first] = changes[range.first] + range.bytes;
    changes[range.last + 1] = changes[range.last + 1] - range.bytes;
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
  for (const LiveRange& range : live_ranges) {
    if (range.first <= worst && worst <= range.last)
      peak.live_tensors.push_back({range.value->name, types.type_of(*range.value), range.bytes});
  }
  std::ranges::stable_sort(peak.live_tensors, std::greater{}, &Peak::LiveTensor::bytes);
  return peak;
}

}  // namespace assay::inspect
