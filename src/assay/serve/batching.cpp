#include "assay/serve/batching.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "assay/engines/descriptor.h"
#include "assay/io/model_file.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::serve {
namespace {

// Batches of one size use the same kernels, so a larger difference in a row can only come from the other rows.
constexpr double kSameKernelsTolerance = 1e-6;
// A request that runs alone may use other kernels than in a batch, and so round differently.
constexpr double kOtherKernelsTolerance = 1e-3, kLowPrecisionTolerance = 0.1;

// Generated samples have much the same mean and extremes, which would hide a sum over the batch.
TensorMap with_floats_tripled(TensorMap feeds) {
  for (Tensor& tensor : feeds | std::views::values) {
    if (!is_float(tensor.dtype())) continue;
    std::vector<double> numbers = numbers_of(tensor);
    for (double& number : numbers) number *= 3;
    tensor = tensor_of(tensor.dtype(), tensor.dims(), numbers);
  }
  return feeds;
}

bool are_close(std::span<const Tensor> a, std::span<const Tensor> b, double most) {
  return std::ranges::equal(a, b, [&](const Tensor& x, const Tensor& y) {
    return x == y || (is_float(x.dtype()) && x.dims() == y.dims() && relative_distance(x, y) <= most);
  });
}

// Runs one request alone and in batches with others. Returns why it must not be batched, or an empty string if it gets
// the same answer each time.
std::string why_trial_runs_fail(const bench::Workload& work, engines::Session& session, const Profile& profile) {
  if (work.feeds.empty()) return "no inputs could be generated to try it on";

  const auto sample = [&](uint64_t step) {
    inputs::Options options = work.inputs;
    options.seed += step;
    return bench::workload_of(work.path, work.model, options, 0)->feeds;
  };
  const std::array neighbours{sample(1), with_floats_tripled(sample(2))};
  const bool is_narrow =
      profile.name != Profile().name || std::ranges::any_of(work.model.graph->weights, [](auto* each) {
        return bits_of(each->weight.tensor.dtype()) <= 16 && each->weight.tensor.size() > 1;
      });
  try {
    const std::vector<Tensor> alone = session.run(work.feeds);
    for (const size_t place : {0, 1}) {
      std::vector<std::vector<Tensor>> answers;
      for (const TensorMap& neighbour : neighbours) {
        std::array parts{neighbour, neighbour};
        parts.at(place) = work.feeds;
        const auto shares = split_outputs(session.run(joined(parts)), parts);
        if (shares.empty()) return "the first axis of an output is not the batch";
        answers.push_back(shares[place]);
      }
      if (!are_close(answers[0], answers[1], kSameKernelsTolerance) ||
          !are_close(alone, answers[0], is_narrow ? kLowPrecisionTolerance : kOtherKernelsTolerance))
        return "on this engine a request's answer would depend on the others in its batch";
    }
  } catch (const engines::EngineFailure& failure) {
    if (failure.kind() != engines::EngineFailure::Kind::kRefusal) throw;
    return text("on a generated batch {}", failure.what());
  }
  return {};
}

}  // namespace

bool prefers_one_size(const engines::Spec& spec) {
  return engines::descriptor_of(spec.name).compiles_ahead || spec.options.contains("model");
}

int64_t most_rows_for(uint64_t asked, bool has_one_size) {
  constexpr uint64_t kUsual = 8;
  constexpr uint64_t kMost = 1 << 16;
  if (asked > kMost) bad_input("--max-batch may be at most {}", kMost);
  if (asked == 0) asked = has_one_size ? 1 : kUsual;
  return static_cast<int64_t>(asked);
}

int64_t rows_in(const TensorMap& feeds) {
  int64_t rows = -1;
  for (const Tensor& tensor : feeds | std::views::values) {
    if (tensor.rank() == 0 || (rows >= 0 && tensor.dims()[0] != rows)) return 0;
    rows = tensor.dims()[0];
  }
  return std::max<int64_t>(rows, 0);
}

bool is_covered(const TensorMap& feeds, const independence::Proof& proof) {
  const auto size_of = [&](const independence::InputAxis& each) {
    const auto found = feeds.find(each.input);
    return found != feeds.end() && each.axis < found->second.dims().size() ? found->second.dims()[each.axis] : -1;
  };
  const auto are_equal = [&](const std::vector<independence::InputAxis>& group) {
    return std::ranges::all_of(group, [&](const auto& each) { return size_of(each) == size_of(group[0]); });
  };
  return proof.why_not.empty() && std::ranges::all_of(proof.equal_axes, are_equal);
}

bool can_join(const TensorMap& a, const TensorMap& b) {
  return std::ranges::equal(a | std::views::values, b | std::views::values, [](const Tensor& x, const Tensor& y) {
    return std::ranges::equal(x.dims() | std::views::drop(1), y.dims() | std::views::drop(1));
  });
}

TensorMap joined(std::span<const TensorMap> parts) {
  TensorMap whole;
  for (const std::string& name : parts[0] | std::views::keys) {
    std::vector<Tensor> tensors;
    for (const TensorMap& part : parts) tensors.push_back(part.at(name));
    whole[name] = concatenate(tensors, 0);
  }
  return whole;
}

std::vector<std::vector<Tensor>> split_outputs(std::span<const Tensor> outputs, std::span<const TensorMap> parts) {
  int64_t total = 0;
  for (const TensorMap& part : parts) total += rows_in(part);
  const auto has_rows = [&](const Tensor& each) {
    return each.is_array() && each.rank() > 0 && each.dims()[0] == total;
  };
  if (!std::ranges::all_of(outputs, has_rows)) return {};
  std::vector<std::vector<Tensor>> shares;
  int64_t first = 0;
  for (const TensorMap& part : parts) {
    std::vector<int64_t> rows(rows_in(part));
    std::ranges::iota(rows, std::exchange(first, first + std::ssize(rows)));
    std::vector<Tensor>& share = shares.emplace_back();
    for (const Tensor& output : outputs) share.push_back(take_along(output, 0, rows));
  }
  return shares;
}

independence::Proof decide_batching(const bench::Workload& work, const bench::StartedEngine& started,
                                    engines::Session& session, bool checks_equal_axes) {
  independence::Proof proof = independence::prove(started.model, checks_equal_axes);
  if (proof.why_not.empty()) proof.why_not = why_trial_runs_fail(work, session, started.engine->info().profile);
  return proof;
}

std::shared_ptr<const bench::Workload> trial_workload(const Path& path, const inputs::Options& inputs) {
  const Model model = io::load_in_order(path);
  const bool has_rows = std::ranges::all_of(model.graph->required_inputs(), bench::has_dynamic_rows);
  inputs::apply_shapes(*model.graph, inputs.shapes);
  try {
    return bench::workload_of(path, model, inputs, has_rows && inputs.path.empty() ? 1 : 0);
  } catch (const Error& error) {
    if (!inputs.path.empty() || !inputs.ranges.empty()) throw;
    return std::make_shared<bench::Workload>(
        bench::Workload{.path = path, .model = model, .notes = {{.message = error.what(), .help = error.help()}}});
  }
}

}  // namespace assay::serve
