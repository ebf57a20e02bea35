#include "assay/engines/engine.h"

#include <array>
#include <utility>

namespace assay::engines {

Spec Spec::parse(std::string_view spec_string) {
  const size_t colon = spec_string.find(':');
  Spec spec{.name = lowercase(trim(spec_string.substr(0, colon)))};
  if (colon == std::string_view::npos) return spec;

  std::string* last_value = nullptr;
  for (const std::string& part : split(spec_string.substr(colon + 1), ',')) {
    const size_t equals = part.find('=');
    if (equals != std::string::npos && equals > 0) {
      last_value = &(spec.options[std::string(trim(part.substr(0, equals)))] = part.substr(equals + 1));
    } else if (last_value != nullptr) {
      *last_value += "," + part;  // a comma in a path
    } else {
      throw Error(Cause::kBadInput, text("cannot read the engine option \"{}\"", part),
                  "write an engine as NAME:key=value,key=value, such as ort:threads=2");
    }
  }
  return spec;
}

std::string Spec::take(const std::string& key) {
  asked.push_back(key);
  auto entry = options.extract(key);
  if (entry && entry.mapped().empty()) bad_input("the engine option {} has no value", key);
  return entry ? std::move(entry.mapped()) : std::string();
}

void Spec::require_all_taken(const std::string& usage) const {
  if (options.empty()) return;
  const std::string& key = options.begin()->first;
  throw Error(Cause::kBadInput, text("{} has no option \"{}\"", name, key), suggest(key, asked, usage));
}

std::string Spec::with_option(const std::string& option) const {
  std::vector<std::string> parts;
  for (const auto& [key, value] : options) {
    if (!option.starts_with(key + "=")) parts.push_back(text("{}={}", key, value));
  }
  parts.push_back(option);
  return text("{}:{}", name, join(parts, ","));
}

Finding EngineFailure::finding() const {
  constexpr std::array kRules{Rule::kEngineCrash, Rule::kEngineHang, Rule::kModelRefused, Rule::kEngineMissing,
                              Rule::kProviderMissing};
  return {.rule = kRules.at(std::to_underlying(kind_)),
          .severity = kind_ == Kind::kCrash || kind_ == Kind::kHang ? Severity::kError : Severity::kWarning,
          .message = what(),
          .details = log_,
          .help = help()};
}

}  // namespace assay::engines
