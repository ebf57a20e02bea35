#include "worker/engines/openvino/native/openvino_api.h"

#include <algorithm>
#include <array>
#include <sstream>

namespace assay::worker {
namespace {

struct TypeCode {
  ov_element_type_e openvino;
  int64_t onnx;
};

// The types whose tensors the C API can pass. Its header calls float8e5m2 F8E5M3.
constexpr std::array<TypeCode, 19> kTypeCodes{{{F32, 1},
                                               {U8, 2},
                                               {I8, 3},
                                               {U16, 4},
                                               {I16, 5},
                                               {I32, 6},
                                               {I64, 7},
                                               {BOOLEAN, 9},
                                               {F16, 10},
                                               {F64, 11},
                                               {U32, 12},
                                               {U64, 13},
                                               {BF16, 16},
                                               {F8E4M3, 17},
                                               {F8E5M3, 19},
                                               {U4, 21},
                                               {I4, 22},
                                               {F4E2M1, 23},
                                               {F8E8M0, 24}}};

// The types had other numbers before.
constexpr std::string_view kOldestVersion = "2025.1";

// Its messages come wrapped in lines on the places in its own source that they passed.
std::string without_source_places(const std::string& message) {
  std::istringstream lines(message);
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || starts_with(line, "Exception from ") || starts_with(line, "Check '")) continue;
    if (starts_with(line, "To facilitate the conversion")) break;
    kept += line + "\n";
  }
  return kept.empty() ? message : kept;
}

}  // namespace

OpenVino::OpenVino(const std::vector<std::string_view>& libraries) : library_(libraries, "OpenVINO's C library") {
  auto version = get<ov_version_t>(ASSAY_OV(ov_get_openvino_version));
  version_ = version.buildNumber;
  (*this)[ASSAY_OV(ov_version_free)](&version);
  version_.erase(std::min(version_.find('-'), version_.size()));
  if (version_ < kOldestVersion) {
    throw Failure("missing", library_.path() + " is version " + version_ + ", and assay needs " +
                                 std::string(kOldestVersion) + " or later");
  }
}

std::string OpenVino::take(const char* text) const {
  const std::shared_ptr<const char> owner(text, (*this)[ASSAY_OV(ov_free)]);
  return text != nullptr ? text : "";
}

void OpenVino::fail(const char* cause, const std::string& function) const {
  const std::string message = take((*this)[ASSAY_OV(ov_get_last_err_msg)]());
  throw Failure(cause, message.empty() ? function + " failed" : without_source_places(message));
}

OpenVino::Tensor OpenVino::tensor_of(const wire::TensorView& view) const {
  const auto* type =
      std::find_if(kTypeCodes.begin(), kTypeCodes.end(), [&](TypeCode each) { return each.onnx == view.dtype; });
  if (type == kTypeCodes.end())
    throw Failure("refused", "its C interface cannot be given the type of \"" + view.name + "\"");
  int64_t none = 0;
  const ov_shape_t shape{static_cast<int64_t>(view.dims.size()),
                         view.dims.empty() ? &none : const_cast<int64_t*>(view.dims.data())};
  if (view.data.empty()) return make(ASSAY_OV(ov_tensor_free), ASSAY_OV(ov_tensor_create), type->openvino, shape);
  return make(ASSAY_OV(ov_tensor_free), ASSAY_OV(ov_tensor_create_from_host_ptr), type->openvino, shape,
              const_cast<char*>(view.data.data()));
}

wire::TensorView OpenVino::view_of(const std::string& name, const Tensor& tensor) const {
  const auto code = get<ov_element_type_e>(ASSAY_OV(ov_tensor_get_element_type), tensor.get());
  const auto* type =
      std::find_if(kTypeCodes.begin(), kTypeCodes.end(), [&](TypeCode each) { return each.openvino == code; });
  if (type == kTypeCodes.end()) return {name, wire::TensorView::kNotATensor, {}, {}};
  wire::TensorView view{name, type->onnx, {}, {}};
  // Asking for the shape of a scalar fails.
  ov_shape_t shape{};
  if ((*this)[ASSAY_OV(ov_tensor_get_shape)](tensor.get(), &shape) != OK &&
      get<size_t>(ASSAY_OV(ov_tensor_get_size), tensor.get()) != 1)
    fail("refused");
  view.dims.assign(shape.dims, shape.dims + shape.rank);
  (*this)[ASSAY_OV(ov_shape_free)](&shape);
  const auto size = get<size_t>(ASSAY_OV(ov_tensor_get_byte_size), tensor.get());
  if (size > 0) view.data = {static_cast<const char*>(get<void*>(ASSAY_OV(ov_tensor_data), tensor.get())), size};
  return view;
}

std::vector<std::string> OpenVino::devices_of(const Core& core) const {
  auto found = get<ov_available_devices_t>(ASSAY_OV(ov_core_get_available_devices), core.get());
  std::vector<std::string> names(found.devices, found.devices + found.size);
  (*this)[ASSAY_OV(ov_available_devices_free)](&found);
  return names;
}

std::string OpenVino::property_of(const CompiledModel& compiled, const char* key) const {
  return take(get<char*>(ASSAY_OV(ov_compiled_model_get_property), compiled.get(), key));
}

}  // namespace assay::worker
