#include "assay/engines/profile_file.h"

#include <algorithm>
#include <cmath>

#include "assay/base/error.h"
#include "assay/io/schemas.h"

namespace assay::engines {
namespace {

// The newest opset that has the operator, whichever that is.
constexpr int64_t kAnyOpset = INT32_MAX;

constexpr std::array kProfiledTypes{DType::kFloat32, DType::kFloat16, DType::kBfloat16, DType::kInt8};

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

// The first of the words is the default.
std::string word_in(io::Config& config, const std::string& key, const std::vector<std::string>& words) {
  const std::string given = config.string(key).value_or(words[0]);
  if (std::ranges::contains(words, lowercase(given))) return lowercase(given);
  std::vector<std::string> quoted;
  for (const std::string& word : words) quoted.push_back(io::quoted(word));
  config.fail(key, text("is {}, not \"{}\"", alternatives(quoted), given));
}

// What the table leaves out is as in `outer`.
Arithmetic arithmetic_in(io::Config& config, const Arithmetic& outer) {
  Arithmetic own = outer;
  own.storage = format_in(config, "storage", outer.storage);
  own.factors = format_in(config, "factors", own.storage == outer.storage ? outer.factors : own.storage);
  own.accumulator = format_in(config, "accumulator", outer.accumulator);
  own.storage.truncates = outer.storage.truncates;
  own.factors.truncates = outer.factors.truncates;
  if (!config.string("rounding")) return own;
  own.factors.truncates = word_in(config, "rounding", {"nearest", "toward-zero"}) == "toward-zero";
  // A family may cut off its factors alone, as some tensor cores do.
  if (own.storage != outer.storage) own.storage.truncates = own.factors.truncates;
  return own;
}

Allowance allowance_in(io::Config& config) {
  const auto size = [&](const std::string& key) {
    const double given = config.number(key).value_or(0);
    if (given < 0) config.fail(key, "cannot be negative");
    return given;
  };
  return {.absolute = size("absolute"),
          .relative = size("relative"),
          .of_rms = size("of_rms"),
          .skips_quantizer = config.flag("skips_quantizer").value_or(false)};
}

void read_families(io::Config& config, Profile& profile) {
  std::optional<io::Config> families = config.table("families");
  if (!families) return;
  for (const FamilyName& name : kFamilies) {
    std::optional<io::Config> family = families->table(std::string(name.key));
    if (!family) continue;
    for (const DType dtype : kProfiledTypes) {
      std::optional<io::Config> table = family->table(std::string(name_of(dtype)));
      if (!table) continue;
      Arithmetic& own = profile.families[{name.family, dtype}] = arithmetic_in(*table, profile.usual_arithmetic());
      if (name.family == Family::kConv) own.winograd = table->integer("winograd").value_or(0);
      if (!std::ranges::contains(std::array{0, 2, 4, 6}, own.winograd)) table->fail("winograd", "is 0, 2, 4 or 6");
      if (own.winograd > 0) own.has_integer_points = table->flag("integer_points").value_or(false);
      table->require_all_read();
    }
    family->require_all_read();
  }
  families->require_all_read();
}

void read_operators(io::Config& config, Profile& profile) {
  for (auto& [name, table] : config.named_tables("operators")) {
    if (!name.contains('.') && !io::is_standard_operator("", name, kAnyOpset)) {
      table.fail(name, "is no operator of ONNX; spell it as the model does, such as Sigmoid or \"com.microsoft.Gelu\"");
    }
    if (const Allowance all = allowance_in(table); all != Allowance())
      profile.allowances[{name, DType::kUndefined}] = all;
    for (const DType dtype : kProfiledTypes) {
      std::optional<io::Config> typed = table.table(std::string(name_of(dtype)));
      if (!typed) continue;
      profile.allowances[{name, dtype}] = allowance_in(*typed);
      typed->require_all_read();
    }
    table.require_all_read();
  }
}

void read_requantizer(io::Config& config, Profile& profile) {
  const std::string word = word_in(config, "requantize", {"float", "fixed-point", "double-rounding"});
  const std::optional<int64_t> bits = config.integer("guard_bits");
  if (bits && (word == "float" || *bits < kFewestGuardBits || *bits > kUsualGuardBits))
    config.fail("guard_bits",
                text("is from {} to {}, and needs a requantiser that is not float", kFewestGuardBits, kUsualGuardBits));
  if (word != "float") profile.step_slack = slack_of_guard_bits(bits.value_or(kUsualGuardBits));
  profile.rounds_twice = word == "double-rounding";
  profile.has_integer_kernels = config.flag("integer_kernels").value_or(false);
}

// With `outer`, only what differs from that.
std::string formats_in_toml(const Arithmetic& own, const Arithmetic* outer = nullptr) {
  std::string toml;
  const auto add = [&](const char* key, std::string_view word, bool differs) {
    if (differs) toml += text("{} = \"{}\"\n", key, word);
  };
  const bool is_whole = outer == nullptr || own.storage != outer->storage;
  add("storage", short_name_of(own.storage), is_whole);
  add("factors", short_name_of(own.factors), is_whole || own.factors != outer->factors);
  add("accumulator", short_name_of(own.accumulator), is_whole || own.accumulator != outer->accumulator);
  add("rounding", rounding_word(own.factors), is_whole || own.factors.truncates != outer->factors.truncates);
  return toml;
}

}  // namespace

double slack_of_guard_bits(int64_t bits) { return std::ldexp(0.5, static_cast<int>(-bits)); }
int64_t guard_bits_of(const Profile& profile) { return -std::ilogb(profile.step_slack) - 1; }

std::string_view rounding_word(const FloatFormat& format) { return format.truncates ? "toward-zero" : "nearest"; }

std::string_view requantizer_word(const Profile& profile) {
  if (profile.rounds_twice) return "double-rounding";
  return profile.step_slack > 0 ? "fixed-point" : "float";
}

Profile read_profile(io::Config& config, const std::string& usual_name) {
  Profile profile{.name = config.string("name").value_or(usual_name)};
  const Arithmetic usual = arithmetic_in(config, profile.usual_arithmetic());
  profile.storage = usual.storage;
  profile.factors = usual.factors;
  profile.accumulator = usual.accumulator;
  profile.storage.truncates = profile.factors.truncates;
  profile.flushes = config.flag("flush_to_zero").value_or(false);
  profile.flushes_halves = config.flag("flush_float16");
  profile.saturates_at = config.number("saturate_at").value_or(0);
  if (!std::ranges::contains(std::array{0.0, 65504.0, 131008.0}, profile.saturates_at))
    config.fail("saturate_at", "is 65504 or 131008, or 0 for a float16 that has infinities");
  profile.is_bit_exact = config.flag("bit_exact").value_or(false);
  read_requantizer(config, profile);
  read_families(config, profile);
  read_operators(config, profile);
  config.require_all_read();
  const bool has_winograd =
      std::ranges::any_of(profile.families, [](const auto& each) { return each.second.winograd > 0; });
  if (profile.is_bit_exact && (!profile.allowances.empty() || profile.step_slack > 0 || has_winograd)) {
    config.fail("bit_exact",
                "allows no error, so it cannot go with [operators], Winograd or a fixed-point requantiser");
  }
  return profile;
}

std::string in_toml(const Profile& profile) {
  std::string toml = text("format = {}\nname = {}\n{}flush_to_zero = {}\n", kProfileFormat, io::quoted(profile.name),
                          formats_in_toml(profile.usual_arithmetic()), profile.flushes);
  if (profile.flushes_halves) toml += text("flush_float16 = {}\n", *profile.flushes_halves);
  if (profile.saturates_at > 0) toml += text("saturate_at = {:.0f}\n", profile.saturates_at);
  toml += text("requantize = \"{}\"\n", requantizer_word(profile));
  if (profile.step_slack > 0) toml += text("guard_bits = {}\n", guard_bits_of(profile));
  if (profile.has_integer_kernels) toml += "integer_kernels = true\n";
  const Arithmetic usual = profile.usual_arithmetic();
  for (const auto& [key, own] : profile.families) {
    toml += text("\n[families.{}.{}]\n{}", name_of(key.first).key, key.second, formats_in_toml(own, &usual));
    if (own.winograd > 0) toml += text("winograd = {}\n", own.winograd);
    if (own.has_integer_points) toml += "integer_points = true\n";
  }
  for (const auto& [key, allowance] : profile.allowances) {
    toml += text("\n[operators.{}{}]\n", key.first.contains('.') ? io::quoted(key.first) : key.first,
                 key.second == DType::kUndefined ? "" : text(".{}", key.second));
    for (const auto& [name, size] :
         {std::pair("absolute", allowance.absolute), {"relative", allowance.relative}, {"of_rms", allowance.of_rms}}) {
      if (size > 0) toml += text("{} = {:.2e}\n", name, size);
    }
    if (allowance.skips_quantizer) toml += "skips_quantizer = true\n";
  }
  return toml;
}

}  // namespace assay::engines
