#include "assay/engines/catalogue.h"

#include <algorithm>
#include <array>

#include "assay/engines/builtin.h"
#include "assay/engines/profiles.h"

namespace assay::engines {
namespace {

struct Entry {
  std::string_view name;
  std::string_view summary;
  std::string_view help;
  std::unique_ptr<Engine> (*open)(Spec, const TimeLimits&);
};

constexpr auto kEngines = std::to_array<Entry>({
    {"ort", "ONNX Runtime, with any execution provider",
     "for another version, pip install onnxruntime (or onnxruntime-gpu) beside assay, or give ort:lib=PATH", open_ort},
    {"reference", "assay's own float64 reference", "", open_reference},
    {"sim", "The reference, rounding as a device would",
     "choose how with sim:precision=fp32|tf32|bf16|fp16,accumulator=fp32|bf16|fp16,ftz=on|off", open_sim},
    {"dump", "Tensors that a chip or another program saved",
     "give them as dump:path=tensors.npz, or a folder of .npy or .bin files", open_dump},
});

// Real engines, which a user may well ask for. To name one is no mistake in the call.
constexpr auto kNotInThisBuild = std::to_array<std::string_view>({"iree", "openvino", "tensorrt", "tvm"});

const Entry& entry_for(const std::string& name) {
  const auto* entry = std::ranges::find(kEngines, name == "onnxruntime" ? "ort" : name, &Entry::name);
  if (entry != kEngines.end()) return *entry;
  std::vector<std::string> names;
  for (const Entry& each : kEngines) names.emplace_back(each.name);
  const std::string help = text("the engines are {}; `assay engines` shows which work here", join(names, ", "));
  if (std::ranges::contains(kNotInThisBuild, name)) {
    throw Fault(Fault::Kind::kMissing, text("this version of assay cannot drive {}", name), help);
  }
  throw Error(Cause::kBadInput, text("there is no engine \"{}\"", name), help);
}

}  // namespace

std::unique_ptr<Engine> open(const Spec& spec, const TimeLimits& limits) {
  const Entry& entry = entry_for(spec.name);
  Spec own{.name = std::string(entry.name), .options = spec.options};
  const std::string declared = own.take("profile");
  if (declared.empty()) return entry.open(own, limits);
  if (std::ranges::any_of(std::array{"precision", "accumulator", "ftz"},
                          [&](const char* key) { return own.options.contains(key); })) {
    bad_input("a profile says all about the precision, so it cannot go with precision, accumulator or ftz");
  }
  Profile profile = load_profile(declared);
  std::unique_ptr<Engine> engine = entry.open(own, limits);
  engine->hold_to(std::move(profile));
  return engine;
}

std::vector<Status> survey(const std::vector<std::string>& spellings, const TimeLimits& limits) {
  std::vector<Spec> specs;
  for (const std::string& spelling : spellings) specs.push_back(Spec::parse(spelling));
  for (size_t i = 0; spellings.empty() && i < kEngines.size(); ++i) specs.push_back(Spec::parse(kEngines[i].name));

  std::vector<Status> statuses;
  for (const Spec& spec : specs) {
    Status& status = statuses.emplace_back(spec.name);
    try {
      const Entry& entry = entry_for(spec.name);
      status.summary = entry.summary;
      status.help = entry.help;
      // There is nothing to start for a dump that is not given.
      const bool is_idle = entry.open == open_dump && spec.options.empty();
      status.info = is_idle ? Info{.name = spec.name} : open(spec, limits)->info();
    } catch (const Fault& fault) {
      status.problem = fault.what();
      status.help = fault.help();
    }
  }
  return statuses;
}

}  // namespace assay::engines
