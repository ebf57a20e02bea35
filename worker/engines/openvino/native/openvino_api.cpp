#include "worker/engines/openvino/native/openvino_api.h"

#include <algorithm>
#include <array>
#include <sstream>

namespace assay::worker {
namespace {

// ONNX's number for each ov_element_type_e; 0 where it has none, or where the C API cannot pass such a tensor.
constexpr std::array<int64_t, 26> kOnnxTypes{0, 9,  16, 10, 1, 11, 22, 3, 5,  6,  7, 0,  0,
                                             0, 21, 0,  2,  4, 12, 13, 0, 17, 19, 0, 23, 24};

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
  struct Version {
    const char* build;
    const char* description;
  };
  version_ = get<Version>("ov_get_openvino_version").build;
  version_.erase(std::min(version_.find('-'), version_.size()));
  if (version_ < kOldestVersion) {
    throw Failure("missing", library_.path() + " is version " + version_ + ", and assay needs " +
                                 std::string(kOldestVersion) + " or later");
  }
}

void OpenVino::fail(const char* cause, const std::string& function) const {
  const Object message(library_.require<char*()>("ov_get_last_err_msg")(), library_.require<void(void*)>("ov_free"));
  throw Failure(cause, message ? without_source_places(static_cast<const char*>(message.get())) : function + " failed");
}

OpenVino::Object OpenVino::tensor_of(const wire::TensorView& view) const {
  const auto* type = std::find(kOnnxTypes.begin(), kOnnxTypes.end(), view.dtype);
  if (view.dtype <= 0 || type == kOnnxTypes.end())
    throw Failure("refused", "its C interface cannot be given the type of \"" + view.name + "\"");
  const auto code = static_cast<int>(type - kOnnxTypes.begin());
  int64_t none = 0;
  const Shape shape{static_cast<int64_t>(view.dims.size()),
                    view.dims.empty() ? &none : const_cast<int64_t*>(view.dims.data())};
  if (view.data.empty()) return make("ov_tensor_free", "ov_tensor_create", code, shape);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the shape gives the size
  return make("ov_tensor_free", "ov_tensor_create_from_host_ptr", code, shape, view.data.data());
}

wire::TensorView OpenVino::view_of(const std::string& name, const Object& tensor) const {
  const auto type = static_cast<size_t>(get<int>("ov_tensor_get_element_type", tensor.get()));
  if (type >= kOnnxTypes.size() || kOnnxTypes[type] == 0) return {name, wire::TensorView::kNotATensor, {}, {}};
  wire::TensorView view{name, kOnnxTypes[type], {}, {}};
  // It has no shape to give for a scalar.
  Shape shape;
  if (!succeeds("ov_tensor_get_shape", tensor.get(), &shape) && get<size_t>("ov_tensor_get_size", tensor.get()) != 1)
    fail("refused");
  view.dims.assign(shape.dims, shape.dims + shape.rank);
  succeeds("ov_shape_free", &shape);
  const auto size = get<size_t>("ov_tensor_get_byte_size", tensor.get());
  if (size > 0) view.data = {get<const char*>("ov_tensor_data", tensor.get()), size};
  return view;
}

std::vector<std::string> OpenVino::devices_of(const Object& core) const {
  struct Devices {
    char** names;
    size_t count;
  };
  auto devices = get<Devices>("ov_core_get_available_devices", core.get());
  std::vector<std::string> names(devices.names, devices.names + devices.count);
  library_.require<void(Devices*)>("ov_available_devices_free")(&devices);
  return names;
}

}  // namespace assay::worker
