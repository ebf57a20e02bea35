#include "assay/engines/profiles.h"

#include "assay/io/config.h"
#include "assay/io/schemas.h"

namespace assay::engines {
namespace {

constexpr int64_t kProfileFormat = 1;

// A requantiser that multiplies in fixed point rounds twice, and so may miss the nearest step by this much.
constexpr double kFixedPointSlack = 1.0 / 128;

// The newest opset that has the operator, whichever that is.
constexpr int64_t kAnyOpset = INT32_MAX;

FloatFormat format_in(io::Config& config, const std::string& key, const FloatFormat& fallback) {
  const std::optional<std::string> given = config.string(key);
  if (!given) return fallback;
  const std::string name = lowercase(*given);
  const bool takes_tf32 = key == "factors";
  if (!is_profile_name(name) || (name == "tf32" && !takes_tf32)) {
    config.fail(key, text("is fp32, {}bf16 or fp16, not \"{}\"", takes_tf32 ? "tf32, " : "", *given));
  }
  return profile_named(name).factors;
}

// Whether the key has the value `other`, and not `usual` or none.
bool chooses(io::Config& config, const std::string& key, const std::string& usual, const std::string& other) {
  const std::string given = config.string(key).value_or(usual);
  if (lowercase(given) != usual && lowercase(given) != other) {
    config.fail(key, text(R"(is "{}" or "{}", not "{}")", usual, other, given));
  }
  return lowercase(given) == other;
}

Allowance allowance_in(io::Config& config) {
  const auto size = [&](const std::string& key) {
    const double given = config.number(key).value_or(0);
    if (given < 0) config.fail(key, "cannot be negative");
    return given;
  };
  const Allowance allowance{.absolute = size("absolute"), .relative = size("relative"), .of_rms = size("of_rms")};
  config.require_all_read();
  return allowance;
}

}  // namespace

Profile load_profile(const std::string& name_or_path) {
  if (is_profile_name(lowercase(name_or_path))) return profile_named(lowercase(name_or_path));
  io::Config config = io::Config::load(name_or_path, kProfileFormat);
  Profile profile{.name = config.string("name").value_or(Path(name_or_path).stem().string())};
  profile.storage = format_in(config, "storage", profile.storage);
  profile.factors = format_in(config, "factors", profile.storage);
  profile.accumulator = format_in(config, "accumulator", profile.accumulator);
  profile.storage.truncates = profile.factors.truncates = chooses(config, "rounding", "nearest", "toward-zero");
  profile.flushes = config.flag("flush_to_zero").value_or(false);
  profile.step_slack = chooses(config, "requantize", "float", "fixed-point") ? kFixedPointSlack : 0;
  profile.is_bit_exact = config.flag("bit_exact").value_or(false);
  for (auto& [name, table] : config.named_tables("operators")) {
    if (!name.contains('.') && !io::is_standard_operator("", name, kAnyOpset)) {
      table.fail(name, "is no operator of ONNX; spell it as the model does, such as Sigmoid or \"com.microsoft.Gelu\"");
    }
    profile.allowances[name] = allowance_in(table);
  }
  config.require_all_read();
  if (profile.is_bit_exact && (!profile.allowances.empty() || profile.step_slack > 0)) {
    config.fail("bit_exact", "allows no error, so it cannot go with [operators] or a fixed-point requantiser");
  }
  return profile;
}

Profile take_precision(Spec& spec) {
  const std::string precision = lowercase(spec.take("precision"));
  Profile profile = profile_named(precision.empty() ? "fp32" : precision);
  if (const std::string accumulator = lowercase(spec.take("accumulator")); !accumulator.empty()) {
    const Profile named = profile_named(accumulator);
    if (named.factors != named.storage) bad_input("the accumulator is fp32, bf16 or fp16, not {}", accumulator);
    profile.accumulator = named.storage;
    if (named.storage != Profile().accumulator) profile.name += text(" with sums in {}", named.name);
  }
  const std::string flush = lowercase(spec.take("ftz"));
  profile.flushes = flush == "on";
  if (!profile.flushes && !flush.empty() && flush != "off") {
    bad_input("the option ftz is on or off, not \"{}\"", flush);
  }
  if (profile.flushes) profile.name += ", flushing to zero";
  return profile;
}

std::string precision_options(const Spec& spec, const Info& info) {
  if (!spec.options.contains("profile") && is_profile_name(info.profile.name)) return "profile=" + info.profile.name;
  std::vector<std::string> options;
  for (const char* key : {"profile", "precision", "accumulator", "ftz"}) {
    const auto found = spec.options.find(key);
    if (found == spec.options.end()) continue;
    options.push_back(text("{}={}", key, found->second));
    if (found->first == "profile") break;
  }
  return join(options, ",");
}

}  // namespace assay::engines
