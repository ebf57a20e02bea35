#pragma once

#include "assay/bench/workload.h"
#include "assay/engines/engine.h"

// Several requests in one run, along the first axis of every input and output.
namespace assay::serve {

// `asked` is --max-batch. An engine that compiles anew for each size gets no batches unasked.
int64_t most_rows_for(const engines::Spec& spec, uint64_t asked);

// 0 unless all the tensors agree on it.
int64_t rows_in(const TensorMap& feeds);

// Whether they differ in nothing but their rows.
bool can_join(const TensorMap& a, const TensorMap& b);
TensorMap joined(std::span<const TensorMap> parts);

// The outputs of each part. Empty if the outputs do not have the parts' rows.
std::vector<std::vector<Tensor>> parted(std::span<const Tensor> outputs, std::span<const TensorMap> parts);

// Empty if runs show that a request's answer does not depend on the others in its batch. `work` has a batch of one.
std::string why_not_to_batch(const bench::Workload& work, engines::Session& session, const Profile& profile);

// The model with one generated sample. If no sample can be made, the feeds are empty and a note says why.
std::shared_ptr<const bench::Workload> trial_work(const Path& path, const inputs::Options& inputs);

}  // namespace assay::serve
