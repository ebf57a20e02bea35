#include "assay/serve/signature.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"
#include "assay/interp/inference.h"
#include "assay/io/inference_protocol.h"

namespace assay::serve {
namespace {

bool fits_protocol(const Type& type) { return type.is_tensor() && !io::protocol_name_of(type.dtype).empty(); }

Port port_of(const std::string& name, const Type& type, size_t index) {
  Port port{.name = name, .dtype = type.dtype, .index = index};
  if (!type.shape) return port;
  Dims& dims = port.dims.emplace();
  for (const Dim& dim : *type.shape) dims.push_back(dim.is_number() ? dim.value() : -1);
  return port;
}

const Port& port_named(const std::vector<Port>& ports, const std::unordered_map<std::string, size_t>& places,
                       const std::string& name, const char* role) {
  if (const auto found = places.find(name); found != places.end()) return ports[found->second];
  const std::vector<std::string> names(std::from_range, ports | std::views::transform(&Port::name));
  bad_input("the model has no {} \"{}\"; it has {}", role, name, names.empty() ? "none" : abridge(names));
}

}  // namespace

std::string Port::triton_type() const {
  return text("TYPE_{}", dtype == DType::kString ? "STRING" : io::protocol_name_of(dtype));
}

Dims Port::triton_dims(bool is_batched) const {
  return dims ? Dims(std::from_range, *dims | std::views::drop(is_batched ? 1 : 0)) : Dims{-1};
}

Signature::Signature(const Model& model) {
  for (const Value* input : model.graph->required_inputs()) {
    if (!fits_protocol(input->type)) {
      throw Error(Cause::kUnsupported, text("the protocol cannot carry \"{}\", {}", input->name, input->type.to_text()),
                  "export the model with plain tensors as its inputs");
    }
    input_places_.emplace(input->name, inputs.size());
    inputs.push_back(port_of(input->name, input->type, inputs.size()));
  }
  std::optional<interp::Inference> inference;
  for (const auto [index, output] : std::views::enumerate(model.graph->outputs)) {
    const bool needs_inference =
        output->type.kind == Type::Kind::kUnknown || (output->type.is_tensor() && !output->type.shape);
    if (needs_inference && !inference) inference.emplace(model, std::map<std::string, Type>());
    const Type& type = needs_inference && inference ? inference->type_of(*output) : output->type;
    if (fits_protocol(type)) {
      output_places_.emplace(output->name, outputs.size());
      outputs.push_back(port_of(output->name, type, index));
    } else {
      left_out.push_back(output->name);
    }
  }
  if (outputs.empty()) {
    throw Error(Cause::kUnsupported, "the protocol can carry none of the model's outputs",
                "export the model with plain tensors as its outputs");
  }
}

TensorMap Signature::feeds_of(const io::TensorSet& given) const {
  TensorMap feeds;
  for (const auto& [name, tensor] : given) {
    const Port& port = port_named(inputs, input_places_, name, "input");
    if (tensor.dtype() != port.dtype)
      bad_input("\"{}\" must be {}, not {}", name, io::protocol_name_of(port.dtype),
                io::protocol_name_of(tensor.dtype()));
    const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
    if (port.dims && !std::ranges::equal(*port.dims, tensor.dims(), fits))
      bad_input("\"{}\" must have the shape {}, not {}", name, to_text(*port.dims), to_text(tensor.dims()));
    if (!feeds.emplace(name, tensor).second) bad_input("\"{}\" is given twice", name);
  }
  for (const Port& port : inputs) {
    if (!feeds.contains(port.name)) bad_input("the input \"{}\" is missing", port.name);
  }
  return feeds;
}

const Port& Signature::output_named(const std::string& name) const {
  return port_named(outputs, output_places_, name, "output");
}

}  // namespace assay::serve
