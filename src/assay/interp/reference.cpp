#include "assay/interp/reference.h"

#include <algorithm>

#include "assay/base/progress.h"
#include "assay/base/random.h"
#include "assay/interp/evaluate.h"
#include "assay/interp/frame.h"
#include "assay/ir/labels.h"
#include "assay/kernels/vec.h"

namespace assay::interp {
namespace {

using kernels::Vec;

// A piece of noise is a window of this table, at a random place.
std::span<const double> normal_numbers() {
  static const std::vector<double> kTable = [] {
    std::vector<double> table(32 * kernels::kPiece);
    std::ranges::generate(table, [random = Random(0)]() mutable { return random.normal(); });
    return table;
  }();
  return kTable;
}

Estimate with_noise(const Estimate& x, double amplitude, uint64_t seed) {
  if (!x.variance) return x;
  Estimate noisy(Tensor::uninitialized(DType::kFloat64, x.dims()));
  noisy.dtype = x.dtype;
  kernels::for_each_piece(x.values.size(), [&](int64_t begin, int64_t size) {
    const std::span<const double> table = normal_numbers();
    const Vec draws = Vec::view(table.subspan(Random(seed + begin).next() % (table.size() - size), size));
    const Vec value = Vec::read(x.values, begin, size);
    const Vec noise = draws * sqrt(Vec::read(x.variance, begin, size)) * amplitude;
    // Whole numbers are spared: they are sizes, masks and zeros, which engines get exactly.
    select(less(equal(value, floor(value)), is_finite(noise)), value + noise, value)
        .write_to(noisy.values, begin, size);
  });
  return noisy;
}

std::vector<Estimate> run(const Setting& setting, const TensorMap& feeds,
                          const std::function<void(Estimate&)>& adjust) {
  const Graph& graph = *setting.model.graph;
  Frame frame(graph, feeds);
  Progress progress("running the reference", std::ssize(graph.nodes()));
  for (const Node* node : graph.nodes()) {
    auto outputs = within(describe(*node), [&] { return evaluate(*node, frame.inputs_of(*node), setting); });
    std::ranges::for_each(outputs, adjust);
    frame.finish(*node, std::move(outputs));
    progress.advance();
  }
  std::vector<Estimate> outputs;
  for (const Value* output : graph.outputs) outputs.push_back(frame.get(*output));
  return outputs;
}

}  // namespace

std::vector<Estimate> run_reference(const Model& model, const TensorMap& feeds) {
  return run({.model = model}, feeds, [](Estimate&) {});
}

std::vector<Estimate> run_with_noise(const Model& model, const TensorMap& feeds, const Profile& profile,
                                     double amplitude, uint64_t seed) {
  Random random(seed);
  return run({.model = model, .profile = &profile}, feeds,
             [&](Estimate& output) { output = with_noise(output, amplitude, random.next()); });
}

}  // namespace assay::interp
