#pragma once

#include <optional>

#include "assay/engines/form.h"
#include "assay/verify/judge.h"
#include "assay/verify/trial.h"

namespace assay::verify {

// Nodes of the main graph, in order.
using Group = std::vector<const Node*>;

// A group as a model of its own, with the values at its boundary as inputs and its constants kept constant.
struct Part {
  Group nodes;
  std::vector<const Value*> outputs;  // the whole model's values, in the order of the part's outputs
  TensorMap inputs;
  std::shared_ptr<const Model> model;
};

// A wrong result, and all that it takes to compute it again.
struct Miss {
  Part part;
  size_t output = 0;
  Estimate expected;
  Tensor got;
  Comparison comparison;
  std::optional<engines::Grid> grid;  // if a dump has it as integers

  [[nodiscard]] const Value& value() const { return *part.outputs[output]; }
};

// `known` has a tensor for each input, and one like each output. None if it lacks an input.
std::optional<Part> make_part(const Trial& trial, Group nodes, std::vector<const Value*> outputs,
                              const TensorMap& known);

// What the rest of the model reads from a group, as far as `known` has it. An engine cannot fuse those values away.
std::vector<const Value*> outputs_of(const Trial& trial, const Group& group, const TensorMap& known);

// What the engine is given for a part: the same span of the file that it runs. None if that has no such span.
std::optional<Model> engine_version(const Trial& trial, const Part& part);

bool is_quantize(const Node& node);
bool is_dequantize(const Node& node);

// The group without its quantisers, unless that leaves nothing.
Group steps_of(const Group& group);

// Whether a variance that is carried through the group can be trusted.
bool is_short(const Group& group);

// "conv (Conv)", "pad -> pool", "the group a, b, c", "conv with its 4 quantisers"
std::string subject_of(const Group& group);

}  // namespace assay::verify
