#include "assay/inputs/bind.h"

#include <algorithm>

#include "assay/base/error.h"
#include "assay/inputs/options.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

using InputsByName = std::map<std::string_view, const Value*>;

// np.savez calls arrays that were given without names arr_0, arr_1, ...
bool is_unnamed(const InputsByName& inputs, const std::string& name) {
  const bool is_numbered = name.starts_with("arr_") && parse_integer(name.substr(4));
  return name.empty() || (is_numbered && !inputs.contains(name));
}

bool can_convert(const Tensor& tensor, DType to) {
  const DType from = tensor.dtype();
  if (!is_numeric(from) || !is_numeric(to)) return false;
  if (is_float(from) || is_float(to)) return is_float(from) && is_float(to);
  return std::ranges::all_of(numbers_of(tensor), [&](double x) { return x >= lowest_of(to) && x <= highest_of(to); });
}

}  // namespace

Tensor adapt(const std::string& name, Tensor tensor, const Type& wanted, std::vector<Finding>& notes) {
  const std::string given = tensor.type_text();
  const auto mismatch = [&](std::string_view what, const std::string& help) {
    throw Error(Cause::kBadInput,
                text("the input \"{}\" has the wrong {}: it is {}, and the model takes {}", name, what, given,
                     wanted.to_text()),
                help);
  };
  if (wanted.is_optional && tensor.dtype() == DType::kNone) return tensor;
  if (wanted.is_sequence()) {
    if (!tensor.is_sequence()) mismatch("kind", text(R"(save its tensors as "{0}[0]", "{0}[1]" and so on)", name));
    std::vector<Tensor> items;
    for (const Tensor& item : tensor.items()) {
      items.push_back(adapt(text("{}[{}]", name, items.size()), item, Type::tensor(wanted.dtype, wanted.shape), notes));
    }
    return Tensor::sequence_of(wanted.dtype, std::move(items));
  }
  if (wanted.kind != Type::Kind::kUnknown && !wanted.is_tensor()) {
    mismatch("kind", "assay feeds tensors, sequences of them and optionals");
  }
  if (wanted.dtype != DType::kUndefined && wanted.dtype != tensor.dtype()) {
    if (!can_convert(tensor, wanted.dtype)) mismatch("type", text("save it as {}", wanted.dtype));
    tensor = convert(tensor, wanted.dtype);
  }
  if (wanted.shape && !may_be_equal(*wanted.shape, shape_of(tensor.dims()))) {
    Dims batched = tensor.dims();
    batched.insert(batched.begin(), 1);
    if (!may_be_equal(*wanted.shape, shape_of(batched)))
      mismatch("shape", text("save it with the shape {}", to_text(*wanted.shape)));
    tensor = tensor.reshaped(batched);
  }
  if (tensor.type_text() != given) {
    notes.push_back({.rule = Rule::kInputAdapted,
                     .severity = Severity::kNote,
                     .message = text("the input \"{}\" is {}, and was fed as {}", name, given, tensor.type_text()),
                     .help = "save it as the model takes it, to be sure that your program feeds the same"});
  }
  return tensor;
}

namespace {

// Puts the tensors `s[0]`, `s[1]`, ... together, for each input `s` that is a sequence.
io::TensorSet with_sequences(const Graph& graph, io::TensorSet tensors) {
  for (const Value* input : graph.inputs) {
    std::vector<Tensor> items;
    while (input->type.is_sequence()) {
      const auto next = std::ranges::find(tensors, text("{}[{}]", input->name, items.size()), &NamedTensor::name);
      if (next == tensors.end()) break;
      items.push_back(next->tensor);
      tensors.erase(next);
    }
    if (!items.empty()) tensors.push_back({input->name, Tensor::sequence_of(input->type.dtype, std::move(items))});
  }
  return tensors;
}

}  // namespace

TensorMap bind(const Graph& graph, const std::map<std::string, Type>& types, const io::TensorSet& given,
               std::vector<Finding>& notes) {
  const io::TensorSet tensors = with_sequences(graph, given);
  const std::vector<const Value*> required = graph.required_inputs();
  InputsByName inputs;
  for (const Value* input : graph.inputs) inputs.emplace(input->name, input);
  TensorMap feeds;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const auto& [name, tensor] = tensors[i];
    const bool by_position = is_unnamed(inputs, name);
    if (by_position && tensors.size() != required.size()) {
      throw Error(
          Cause::kBadInput,
          text("there {} {} without names, and the model has {}: {}", tensors.size() == 1 ? "is" : "are",
               counted(std::ssize(tensors), "tensor"), counted(std::ssize(required), "input"), list_inputs(graph)),
          "save them by name: np.savez(path, **inputs)");
    }
    if (!by_position && !inputs.contains(name)) no_such_input(graph, name);
    const Value& input = by_position ? *required[i] : *inputs.at(name);
    const auto type = types.find(input.name);
    if (!feeds.emplace(input.name, adapt(input.name, tensor, type != types.end() ? type->second : input.type, notes))
             .second) {
      bad_input("the input \"{}\" is given twice", input.name);
    }
  }
  for (const Value* input : required) {
    if (input->type.is_optional) feeds.emplace(input->name, Tensor::none());
    if (feeds.contains(input->name)) continue;
    throw Error(Cause::kBadInput, text("the input \"{}\" is missing", input->name),
                text("the model needs all of {}", list_inputs(graph)));
  }
  return feeds;
}

}  // namespace assay::inputs
