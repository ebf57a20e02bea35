#include "assay/engines/profiles.h"

#include "assay/engines/profile_file.h"

namespace assay::engines {

Profile load_profile(const std::string& name_or_path) {
  if (is_profile_name(lowercase(name_or_path))) return profile_named(lowercase(name_or_path));
  io::Config config = io::Config::load(name_or_path, kProfileFormat);
  return read_profile(config, Path(name_or_path).stem().string());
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
  if (info.measured && !info.measured->file.empty()) return "profile=" + info.measured->file.string();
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
