#pragma once

#include <optional>

#include "assay/engines/storage_layout.h"
#include "assay/ir/group.h"
#include "assay/numerics/comparison.h"
#include "assay/verify/context.h"

namespace assay::verify {

// A group as a model of its own, with the values at its boundary as inputs and its constants kept constant.
struct Part {
  Group nodes;
  std::vector<const Value*> outputs;  // the whole model's values, in the order of the part's outputs
  TensorMap inputs;
  std::shared_ptr<const Model> model;
};

// A wrong result, and all that it takes to compute it again.
struct Mismatch {
  Part part;
  size_t output = 0;
  Estimate expected;
  Tensor got;
  numerics::Comparison comparison;
  std::optional<engines::QuantGrid> grid;  // if a dump has it as integers
  TensorMap proven;  // the engine's values for the part's outputs, from a run in which each of its nodes was right

  [[nodiscard]] const Value& value() const { return *part.outputs[output]; }
};

// `known` has a tensor for each input, and one like each output. None if it lacks an input.
std::optional<Part> make_part(const VerifyContext& context, Group nodes, std::vector<const Value*> outputs,
                              const TensorMap& known);

// The same with all the outputs of the last node, for any values of the inputs. `results` gets the reference's. None if
// the reference finds the inputs invalid, or cannot compute them.
std::optional<Part> part_by_reference(const VerifyContext& context, const Group& nodes, const TensorMap& inputs,
                                      std::vector<Tensor>* results = nullptr);

// What the rest of the model reads from a group, as far as `known` has it. An engine cannot fuse those values away.
std::vector<const Value*> outputs_of(const VerifyContext& context, const Group& group, const TensorMap& known);

// What the engine is given for a part: the same span of the file that it runs. None if that has no such span.
std::optional<Model> engine_version(const VerifyContext& context, const Part& part);

}  // namespace assay::verify
