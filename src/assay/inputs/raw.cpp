#include "assay/inputs/raw.h"

#include <algorithm>
#include <map>

#include "assay/base/error.h"
#include "assay/base/files.h"

namespace assay::inputs {
namespace {

DType trtexec_type(const std::string& name) {
  static const std::map<std::string, DType> kTypes{
      {"fp32", DType::kFloat32},  {"float", DType::kFloat32},    {"fp16", DType::kFloat16}, {"half", DType::kFloat16},
      {"bf16", DType::kBfloat16}, {"fp8", DType::kFloat8E4M3FN}, {"int8", DType::kInt8},    {"uint8", DType::kUint8},
      {"int32", DType::kInt32},   {"int64", DType::kInt64},      {"int4", DType::kInt4},    {"bool", DType::kBool}};
  const auto found = kTypes.find(lowercase(name));
  return found != kTypes.end() ? found->second : DType::kUndefined;
}

}  // namespace

std::optional<Binding> binding_of(const Path& path) {
  std::vector<std::string> parts = split(path.stem().string(), '.');
  if (ending_of(path) != ".raw" || parts.size() < 4) return std::nullopt;
  Binding binding{.dtype = trtexec_type(parts.back())};
  // The last part is the type, and a scalar has one empty size.
  for (parts.pop_back(); parts.size() > 2 && (parts.back().empty() || parse_integer(parts.back())); parts.pop_back()) {
    if (const std::optional<int64_t> size = parse_integer(parts.back()))
      binding.dims.insert(binding.dims.begin(), *size);
  }
  if (parts.back() != "input" && parts.back() != "output") return std::nullopt;
  binding.is_input = parts.back() == "input";
  parts.pop_back();
  binding.name = join(parts, ".");
  return binding;
}

Tensor read_raw(const Path& path, const std::string& input, const Type& type) {
  const Bytes bytes = Bytes::map(path);
  const auto refuse = [&](const std::string& why, const std::string& help) {
    return Error(Cause::kBadInput,
                 text("{} holds {} of raw elements, and the input \"{}\" is {}: {}", path.string(),
                      counted(static_cast<int64_t>(bytes.size()), "byte"), input, type.to_text(), why),
                 help);
  };
  if (!type.is_tensor() || !is_numeric(type.dtype)) throw refuse("a raw file holds only numbers", "save it as .npz");
  const std::string give_shape = text("give its shape, as in --shape {}:1x3x224x224", input);
  const std::optional<Binding> binding = binding_of(path);
  if (!binding && !type.shape) throw refuse("its shape is open", give_shape);
  const DType dtype = binding ? binding->dtype : type.dtype;
  if (dtype == DType::kUndefined) throw refuse("its name ends in a type that assay does not know", "save it as .npy");

  const Shape shape = binding ? shape_of(binding->dims) : type.shape.value_or(Shape{});
  Dims dims;
  for (const Dim& dim : shape) dims.push_back(dim.is_number() ? dim.value() : 1);
  const auto is_open = [](const Dim& dim) { return !dim.is_number(); };
  if (std::ranges::count_if(shape, is_open) > 1) throw refuse("that does not tell the sizes of its axes", give_shape);
  if (bytes.size() == 0 && std::ranges::any_of(shape, is_open))
    throw refuse("an empty file is most often one that was not written",
                 "if the tensor is empty, give that with --shape");
  const size_t step = byte_size(dtype, count_of(dims));
  if (const auto open = std::ranges::find_if(shape, is_open); open != shape.end() && step > 0)
    dims[open - shape.begin()] = static_cast<int64_t>(bytes.size() / step);
  if (byte_size(dtype, count_of(dims)) != bytes.size()) {
    throw refuse(text("that takes {}{} bytes", std::ranges::any_of(shape, is_open) ? "a multiple of " : "", step),
                 text("save it as {}, with no header, or as .npy", dtype));
  }
  return {dtype, dims, bytes};
}

}  // namespace assay::inputs
