#include "assay/engines/compiled.h"

#include <algorithm>
#include <array>

#include "assay/base/files.h"
#include "assay/io/openvino_ir.h"
#include "assay/io/outputs.h"

namespace assay::engines {
namespace {

struct Format {
  std::string_view ending, name, engine;
};

constexpr auto kFormats = std::to_array<Format>({{".xml", "ir", "openvino"},
                                                 {".blob", "blob", "openvino"},
                                                 {".plan", "plan", "tensorrt"},
                                                 {".engine", "plan", "tensorrt"},
                                                 {".trt", "plan", "tensorrt"}});

Format format_of_file(const Path& path) {
  const auto* found = std::ranges::find(kFormats, ending_of(path), &Format::ending);
  return found != kFormats.end() ? *found : Format();
}

}  // namespace

std::string_view engine_for_file(const Path& path) { return format_of_file(path).engine; }

std::string take_other_model(Spec& spec) {
  const auto given = spec.options.find("model");
  if (given == spec.options.end()) return {};
  const std::string_view engine = engine_for_file(given->second);
  if (engine.empty()) return spec.take("model");
  if (engine != spec.name) bad_input("{} is a file of {}, which {} cannot run", given->second, engine, spec.name);
  return {};
}

std::vector<std::string> with_compiled_file(std::vector<std::string> spec_strings, const Path& file) {
  if (file.empty()) return spec_strings.empty() ? std::vector<std::string>{"ort"} : spec_strings;
  if (engine_for_file(file).empty()) {
    throw Error(Cause::kBadInput, text("{} is not a compiled file that assay knows", file.string()),
                "give OpenVINO's .xml or .blob, or TensorRT's .plan, .engine or .trt; for a second ONNX file, use "
                "`assay diff` or the engine's option model=");
  }
  if (spec_strings.empty()) spec_strings.emplace_back(engine_for_file(file));
  for (std::string& spec_string : spec_strings)
    spec_string = Spec::parse(spec_string).with_option("model=" + file.string());
  return spec_strings;
}

Compiled::Compiled(const Path& path, const std::string& engine)
    : format_(format_of_file(path).name), content_(Bytes::map(path)) {
  if (engine != engine_for_file(path)) bad_input("{} cannot run {}", engine, path.string());
  // A model with no weights may come without their file.
  if (format_ == "ir" && content_.view().contains("type=\"Const\"")) weights_ = Bytes::map(io::weights_of_ir(path));
}

wire::Message& Compiled::add_to(wire::Message& message, const std::vector<std::string_view>& inner) const {
  message.add_view("format", format_).add_view("weights", weights_.view()).keep(std::make_shared<Compiled>(*this));
  if (format_ != "ir" || inner.empty()) return message.add_view("compiled", content_.view());
  io::TappedIr tapped = io::tap_openvino_ir(content_.view(), {inner.begin(), inner.end()});
  for (std::string& name : tapped.names) message.add("tap", std::move(name));
  return message.add("compiled", std::move(tapped.xml));
}

}  // namespace assay::engines
