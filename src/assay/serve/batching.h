#pragma once

#include "assay/bench/measure.h"
#include "assay/engines/engine.h"
#include "assay/independence/proof.h"

// Several requests in one run, along the first axis of every input and output.
namespace assay::serve {

// Whether the engine compiles anew for each size of batch, or runs another file, which may take only one size.
bool prefers_one_size(const engines::Spec& spec);

// `asked` is --max-batch. Without it, an engine that prefers one size gets no batches.
int64_t most_rows_for(uint64_t asked, bool has_one_size);

// Returns the size of the first axis, or 0 unless all the tensors agree on it.
int64_t rows_in(const TensorMap& feeds);

// Whether the proof covers this request, so that it may share a run.
bool is_covered(const TensorMap& feeds, const independence::Proof& proof);

// Whether the two requests have the same shapes apart from the first axis.
bool can_join(const TensorMap& a, const TensorMap& b);
TensorMap joined(std::span<const TensorMap> parts);

// The outputs of each part. Empty if the outputs do not have the parts' rows.
std::vector<std::vector<Tensor>> split_outputs(std::span<const Tensor> outputs, std::span<const TensorMap> parts);

// Whether requests may be joined. The graph that the engine was given must prove it, and trial runs must then agree,
// since an engine may mix rows by itself. `work` has a batch of one.
independence::Proof decide_batching(const bench::Workload& work, const bench::StartedEngine& started,
                                    engines::Session& session, bool checks_equal_axes);

// The model with one generated sample. If no sample can be made, the feeds are empty and a note says why.
std::shared_ptr<const bench::Workload> trial_workload(const Path& path, const inputs::Options& inputs);

}  // namespace assay::serve
