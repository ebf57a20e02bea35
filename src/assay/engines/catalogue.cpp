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
  bool needs_options = false;  // There is nothing to start without them.
};

constexpr auto kEngines = std::to_array<Entry>({
    {"ort", "ONNX Runtime, with any execution provider",
     "for another version, pip install onnxruntime (or onnxruntime-gpu) beside assay, or give ort:lib=PATH", open_ort},
    {"openvino", "OpenVINO", "choose with openvino:device=GPU,precision=f32|bf16|f16", open_openvino},
    {"tvm", "Apache TVM, through Relax", "choose with tvm:pipeline=default|fused,target=llvm", open_tvm},
    {"iree", "IREE, an MLIR compiler", "choose with iree:pipeline=O0|O1|O2|O3,target=llvm-cpu", open_iree},
    {"tensorrt", "NVIDIA TensorRT. assay's code for it has never been run on a GPU",
     "choose with tensorrt:tf32=off,workspace=4096,sparsity=on,dla=0,extension=PATH", open_tensorrt},
    {"plugin", "A chip's runtime or kernels, behind one C header", "give it as plugin:lib=libchip.so", open_plugin,
     true},
    {"python", "A Python class", "give it as python:class=my_chip.py:MyChip", open_python, true},
    {"kserve", "A model behind Triton, KServe, assay serve or another inference server",
     "give it as kserve:url=http://localhost:8000,name=MODEL", open_kserve, true},
    {"reference", "assay's own float64 reference", "", open_reference},
    {"sim", "The reference, rounding as a device would",
     "choose how with sim:precision=fp32|tf32|bf16|fp16,accumulator=fp32|bf16|fp16,ftz=on|off", open_sim},
    {"dump", "Tensors that a chip or another program saved",
     "give them as dump:path=tensors.npz, or a folder of .npy or .bin files", open_dump, true},
});

const Entry& entry_for(const std::string& name) {
  const auto* entry = std::ranges::find(kEngines, name == "onnxruntime" ? "ort" : name, &Entry::name);
  if (entry != kEngines.end()) return *entry;
  const std::vector<std::string> names = engine_names();
  throw Error(
      Cause::kBadInput, text("there is no engine \"{}\"", name),
      suggest(name, names, text("the engines are {}; `assay engines` shows which work here", join(names, ", "))));
}

// An engine is held to the precision that it takes, so one that the user did not choose must not pass in silence.
std::optional<Finding> other_precision(const Info& info, const Spec& spec) {
  const std::string asked = profile_named(info.asked_precision.empty() ? "fp32" : info.asked_precision).name;
  if (info.full_precision.empty() || asked == info.profile.name) return std::nullopt;
  const bool is_full = info.profile.name == Profile().name;
  return Finding{.rule = Rule::kSilentPrecision,
                 .severity = Severity::kWarning,
                 .message = text("{} computes in {} on this {}, {}", info.title, info.profile.name, info.device,
                                 info.asked_precision.empty() ? "unasked" : "though it was asked for " + asked),
                 .details = {text("so it is judged as {}", info.profile.name)},
                 .help = is_full ? text("this device has no {}", asked)
                                 : text("--engine {} turns that off", spec.with_option(info.full_precision))};
}

}  // namespace

std::unique_ptr<Engine> open(const Spec& spec, const TimeLimits& limits) {
  const Entry& entry = entry_for(spec.name);
  Spec own{.name = std::string(entry.name), .options = spec.options};
  const std::string declared = own.take("profile");
  if (!declared.empty() && (entry.open == open_sim || entry.open == open_dump) &&
      std::ranges::any_of(std::array{"precision", "accumulator", "ftz"},
                          [&](const char* key) { return own.options.contains(key); })) {
    bad_input("a profile says all about the precision, so it cannot go with precision, accumulator or ftz");
  }
  const std::optional<Profile> profile = declared.empty() ? std::nullopt : std::optional(load_profile(declared));
  std::unique_ptr<Engine> engine = entry.open(own, limits);
  if (profile) {
    engine->hold_to(*profile);
  } else if (std::optional<Finding> finding = other_precision(engine->info(), spec)) {
    engine->add_finding(*std::move(finding));
  }
  return engine;
}

std::vector<Status> survey(const std::vector<std::string>& spec_strings, const TimeLimits& limits) {
  std::vector<Spec> specs;
  for (const std::string& spec_string : spec_strings) specs.push_back(Spec::parse(spec_string));
  for (size_t i = 0; spec_strings.empty() && i < kEngines.size(); ++i) specs.push_back(Spec::parse(kEngines[i].name));

  std::vector<Status> statuses;
  for (const Spec& spec : specs) {
    Status& status = statuses.emplace_back(spec.name);
    try {
      const Entry& entry = entry_for(spec.name);
      status.summary = entry.summary;
      status.help = entry.help;
      const bool is_idle = entry.needs_options && spec.options.empty();
      status.info = is_idle ? Info{.name = spec.name} : open(spec, limits)->info();
    } catch (const EngineFailure& failure) {
      status.problem = failure.what();
      status.help = failure.help();
    }
  }
  return statuses;
}

std::vector<std::string> engine_names() {
  std::vector<std::string> names;
  for (const Entry& each : kEngines) names.emplace_back(each.name);
  return names;
}

}  // namespace assay::engines
