#include "assay/engines/mapping.h"

#include <algorithm>
#include <utility>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/io/config.h"

namespace assay::engines {
namespace {

constexpr int64_t kMappingFormat = 1;
constexpr int64_t kLargestAlignment = 1 << 16;

DType dtype_in(io::Config& config) {
  const std::optional<std::string> given = config.string("dtype");
  if (!given) return DType::kUndefined;
  std::string name = lowercase(*given);
  if (name == "bf16") name = "bfloat16";
  if (name.starts_with("fp")) name.replace(0, 2, "float");
  for (int code = 1; std::cmp_less(code, std::to_underlying(DType::kSequence)); ++code) {
    if (const DType dtype = dtype_from_onnx(code); is_numeric(dtype) && name_of(dtype) == name) return dtype;
  }
  config.fail("dtype", text("is a type such as float32, float16, bfloat16, int8 or uint8, not \"{}\"", *given));
}

StorageLayout form_in(io::Config& config, bool is_default) {
  StorageLayout form{.layout = config.string("layout").value_or(""),
                     .align_channels = config.integer("align_channels").value_or(1),
                     .dtype = dtype_in(config),
                     .scale = config.numbers("scale"),
                     .zero_point = config.numbers("zero_point"),
                     .axis = config.integer("axis").value_or(1)};
  if (!is_default) {
    form.file = config.string("file").value_or("");
    form.shape = config.integers("shape");
    form.is_estimated = config.flag("estimated").value_or(false);
  }
  config.require_all_read();
  if (!is_layout(form.layout)) {
    config.fail("layout",
                text("is an order of axes such as NHWC, NWC, NCHW16c or channels-last, not \"{}\"", form.layout));
  }
  if (form.align_channels < 1 || form.align_channels > kLargestAlignment) {
    config.fail("align_channels", text("must be from 1 to {}", kLargestAlignment));
  }
  if (form.shape && std::ranges::any_of(*form.shape, [](int64_t size) { return size < 0 || size > INT32_MAX; })) {
    config.fail("shape", "must hold sizes from 0 to 2147483647");
  }
  if (std::ranges::any_of(form.scale, [](double scale) { return scale <= 0; })) config.fail("scale", "must be above 0");
  std::ranges::replace(form.file, '\\', '/');
  return form;
}

std::string lines_of(const StorageLayout& form) {
  std::string lines;
  const auto add_numbers = [&](std::string_view key, const std::vector<double>& values) {
    std::vector<std::string> each;
    for (const double value : values) each.push_back(text("{}", value));
    if (!each.empty())
      lines += each.size() == 1 ? text("{} = {}\n", key, each[0]) : text("{} = [{}]\n", key, join(each, ", "));
  };
  if (!form.file.empty()) lines += text("file = {}\n", io::quoted(form.file));
  if (!form.layout.empty()) lines += text("layout = {}\n", io::quoted(form.layout));
  if (form.shape) lines += text("shape = {}\n", to_text(*form.shape));
  if (form.align_channels > 1) lines += text("align_channels = {}\n", form.align_channels);
  if (form.dtype != DType::kUndefined) lines += text("dtype = \"{}\"\n", form.dtype);
  add_numbers("scale", form.scale);
  add_numbers("zero_point", form.zero_point);
  if (form.is_estimated) lines += "estimated = true\n";
  if (form.axis != 1) lines += text("axis = {}\n", form.axis);
  return lines;
}

}  // namespace

Path own_mapping(const Path& folder) { return is_there(folder / kOwnMapping) ? folder / kOwnMapping : Path(); }

Mapping Mapping::load(const Path& path) {
  io::Config config = io::Config::load(path, kMappingFormat);
  Mapping mapping;
  if (std::optional<io::Config> table = config.table("default")) mapping.defaults = form_in(*table, true);
  for (auto& [name, table] : config.named_tables("tensors")) mapping.tensors[name] = form_in(table, false);
  config.require_all_read();
  return mapping;
}

std::string Mapping::to_toml() const {
  std::string content = text("format = {}\n", kMappingFormat);
  if (const std::string lines = lines_of(defaults); !lines.empty()) content += "\n[default]\n" + lines;
  for (const auto& [name, form] : tensors) content += text("\n[tensors.{}]\n{}", io::quoted(name), lines_of(form));
  return content;
}

StorageLayout Mapping::form_of(const std::string& name, const Type& type) const {
  const auto own = tensors.find(name);
  StorageLayout form = own != tensors.end() ? own->second : StorageLayout();
  const size_t rank = type.shape ? type.shape->size() : 0;
  if (fits_rank(defaults.layout, rank) && rank > 2) {
    if (form.layout.empty()) form.layout = defaults.layout;
    if (form.align_channels == 1) form.align_channels = defaults.align_channels;
  }
  if (!is_float(type.dtype)) return form;
  if (form.dtype == DType::kUndefined) form.dtype = defaults.dtype;
  if (form.scale.empty()) form.scale = defaults.scale;
  if (form.zero_point.empty()) form.zero_point = defaults.zero_point;
  return form;
}

}  // namespace assay::engines
