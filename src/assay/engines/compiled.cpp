#include "assay/engines/compiled.h"

#include <algorithm>

#include "assay/base/files.h"

namespace assay::engines {

std::vector<std::string> endings_of(const EngineDescriptor& engine) {
  std::vector<std::string> endings;
  for (const FileFormat& format : engine.formats) endings.append_range(format.endings);
  return endings;
}

std::string_view engine_for_file(const Path& path) {
  for (const EngineDescriptor& engine : descriptors()) {
    if (std::ranges::contains(endings_of(engine), ending_of(path))) return engine.name;
  }
  return {};
}

const FileFormat* format_of_file(const Path& path) {
  for (const EngineDescriptor& engine : descriptors()) {
    for (const FileFormat& format : engine.formats) {
      if (std::ranges::contains(format.endings, ending_of(path))) return &format;
    }
  }
  return nullptr;
}

Path weights_file_of(const Path& path) {
  const FileFormat* format = format_of_file(path);
  if (format == nullptr || format->weights_ending.empty()) return {};
  return Path(path).replace_extension(format->weights_ending);
}

std::vector<std::string> conversion_targets() {
  std::vector<std::string> targets;
  for (const EngineDescriptor& engine : descriptors()) {
    for (const FileFormat& format : engine.formats) {
      if (!std::ranges::contains(targets, format.target)) targets.push_back(format.target);
    }
  }
  for (const EngineDescriptor& engine : descriptors()) {
    for (const Language& language : engine.languages) targets.push_back(language.target);
  }
  return targets;
}

std::string take_other_model(Spec& spec) {
  const auto given = spec.options.find("model");
  if (given == spec.options.end()) return {};
  const std::string_view engine = engine_for_file(given->second);
  if (engine.empty()) return spec.take("model");
  if (engine != spec.name) bad_input("{} is a file of {}, which {} cannot run", given->second, engine, spec.name);
  return {};
}

std::vector<std::string> with_compiled_file(std::vector<std::string> spec_strings, const Path& file) {
  if (file.empty()) return spec_strings.empty() ? std::vector{default_engine().name} : spec_strings;
  if (engine_for_file(file).empty()) {
    std::vector<std::string> known;
    for (const EngineDescriptor& engine : descriptors()) {
      if (!engine.formats.empty()) known.push_back(text("{}'s {}", engine.title, alternatives(endings_of(engine))));
    }
    throw Error(
        Cause::kBadInput, text("{} is not a compiled file that assay knows", file.string()),
        text("give {}; for a second ONNX file, use `assay diff` or the engine's option model=", join(known, ", or ")));
  }
  if (spec_strings.empty()) spec_strings.emplace_back(engine_for_file(file));
  for (std::string& spec_string : spec_strings)
    spec_string = Spec::parse(spec_string).with_option("model=" + file.string());
  return spec_strings;
}

Compiled::Compiled(const Path& path, const std::string& engine)
    : format_(format_of_file(path)), content_(Bytes::map(path)) {
  if (engine != engine_for_file(path)) bad_input("{} cannot run {}", engine, path.string());
  if (!format_->weights_ending.empty() &&
      (format_->needs_weights == nullptr || format_->needs_weights(content_.view())))
    weights_ = Bytes::map(weights_file_of(path));
}

wire::Message& Compiled::add_to(wire::Message& message, const std::vector<std::string_view>& inner) const {
  message.add_view("format", format_->name)
      .add_view("weights", weights_.view())
      .keep(std::make_shared<Compiled>(*this));
  if (format_->tap == nullptr || inner.empty()) return message.add_view("compiled", content_.view());
  TappedFile tapped = format_->tap(content_.view(), {inner.begin(), inner.end()});
  for (std::string& name : tapped.names) message.add("tap", std::move(name));
  return message.add("compiled", std::move(tapped.content));
}

}  // namespace assay::engines
