#include <algorithm>
#include <array>

#include "worker/engines/ort/ort.h"
#include "worker/engines/ort/plugins.h"

namespace assay::engines::ort {
namespace {

constexpr std::string_view kOperators =
#include "worker/engines/ort/operators.inc"
    ;

std::string provider_in(Spec spec) { return lowercase(spec.take("provider")); }

Accelerator accelerator(const Spec& spec) {
  const std::string provider = provider_in(spec);
  if (provider.empty() || provider.starts_with("cpu")) return Accelerator::kNone;
  if (provider.contains("tensorrt")) return Accelerator::kNvidiaGpu;
  const Accelerator named = accelerator_named_in(spec);
  return named == Accelerator::kNone ? Accelerator::kOther : named;
}

// Each wheel of onnxruntime-gpu links to one major version of CUDA, and its TensorRT provider to one of TensorRT.
ImageNeeds needs_on_nvidia(const Spec& spec, const Info& verified) {
  const std::string version = verified.version.empty() ? "1.32.0" : verified.version;
  const auto is_before = [&](int64_t minor) { return version_numbers(version) < VersionNumbers{1, minor, 0}; };
  ImageNeeds needs{.packages = {verified.version.empty() ? "onnxruntime-gpu==" + version : "onnxruntime-gpu"}};
  if (is_before(27)) needs.cuda = is_before(19) ? 11 : 12;
  if (!provider_in(spec).starts_with("tensorrt")) return needs;
  if (is_before(18)) {
    throw Error(Cause::kUnsupported, text("ONNX Runtime {} needs TensorRT 8, which an image cannot install", version),
                "make the package with onnxruntime-gpu 1.18 or later");
  }
  needs.packages.push_back(text("tensorrt-cu{}-libs==10.*", needs.cuda));
  needs.library_folder = "tensorrt_libs";
  return needs;
}

ImageNeeds image_needs(const Spec& spec, const Info& verified) {
  if (const PluginProvider* plugin = plugin_named(provider_in(spec)); plugin != nullptr) {
    if (!verified.plugin.empty()) return {{"onnxruntime", text("{}=={}", plugin->wheel, verified.plugin_version)}};
    if (verified.version.empty()) return {{"onnxruntime", std::string(plugin->wheel)}};
  }
  if (accelerator(spec) == Accelerator::kNvidiaGpu) return needs_on_nvidia(spec, verified);
  if (verified.library.contains("/lib/assay/onnxruntime/")) return {};  // An image has assay's own copy anyway.
  return {.packages = {"onnxruntime"}};
}

TritonConfig triton_config(Spec& spec) {
  const Accelerator device = accelerator(spec);
  const std::string provider = lowercase(spec.take("provider"));
  if (device != Accelerator::kNone && device != Accelerator::kNvidiaGpu)
    bad_input("Triton's ONNX Runtime is set up here for cpu, cuda and tensorrt, not for {}", provider);
  std::string optimization;
  const std::map<std::string, int> levels{{"none", 2}, {"basic", -1}, {"extended", 1}};
  if (const auto level = levels.find(spec.take("level")); level != levels.end())
    optimization += text("  graph {{ level: {} }}\n", level->second);
  if (provider.starts_with("tensorrt"))
    optimization += "  execution_accelerators { gpu_execution_accelerator { name: \"tensorrt\" } }\n";
  TritonConfig config{"backend: \"onnxruntime\"\n", {{"intra_op_thread_count", spec.take("threads")}}};
  if (!optimization.empty()) config.lines += text("optimization {{\n{}}}\n", optimization);
  return config;
}

// The versions are those of docs/introduction/compatibility.md and build.py in triton-inference-server/server.
TritonBackend triton_backend() {
  return {.config = triton_config,
          .versions = {{"24.08", "1.18"},
                       {"24.09", "1.19"},
                       {"24.12", "1.20"},
                       {"25.03", "1.21"},
                       {"25.05", "1.22"},
                       {"25.08", "1.23"},
                       {"26.02", "1.24"},
                       {"26.07", "1.27"},
                       {"26.08", "1.28"}}};
}

std::optional<Recommendation> recommend(const Deployment& deployment) {
  const bool is_nvidia = deployment.hardware == "nvidia-gpu" || deployment.hardware == "jetson";
  std::vector<std::string> reasons;
  if (!deployment.custom_operators.empty()) {
    reasons.push_back(
        text("it has operators outside the standard set ({}), which ONNX Runtime has or takes most easily",
             abridge(deployment.custom_operators, 3)));
  }
  if (deployment.hardware == "mixed") {
    reasons.emplace_back("one file and one API serve a mixed fleet, with a provider for each kind of device");
    if (deployment.has_tight_goal)
      reasons.emplace_back("for under 10 ms, give it the providers TensorRT on NVIDIA and OpenVINO on Intel");
  }
  if (deployment.hardware == "arm") reasons.emplace_back("ONNX Runtime has NEON kernels and small builds for Arm");
  if (deployment.has_loose_goal)
    reasons.emplace_back("from 100 ms on ONNX Runtime is usually enough, and the least work to ship");
  const bool is_preferred = !reasons.empty();
  if (!is_preferred) reasons.emplace_back("it needs no build step, and takes more operators");
  return Recommendation{.fit = is_preferred ? Recommendation::Fit::kPreferred : Recommendation::Fit::kGeneral,
                        .spec = is_nvidia ? "ort:provider=cuda" : "ort",
                        .reasons = reasons,
                        .python = text("import onnxruntime\n\nsession = onnxruntime.InferenceSession({}, "
                                       "providers=[{}\"CPUExecutionProvider\"])\noutputs = session.run(None, inputs)\n",
                                       deployment.model_path, is_nvidia ? "\"CUDAExecutionProvider\", " : ""),
                        .custom_operator_help = "register the library that has them, as with ort:extension=PATH"};
}

// Its integer kernels are operators of their own.
bool multiplies_floats(const Kernel& kernel) {
  constexpr std::array kProducts{"Conv", "FusedConv", "NhwcFusedConv", "ConvTranspose",
                                 "Gemm", "FusedGemm", "MatMul",        "FusedMatMul"};
  return std::ranges::contains(kProducts, kernel.op);
}

const Register kEngine({
    .name = "ort",
    .title = "ONNX Runtime",
    .summary = "ONNX Runtime, with any execution provider",
    .help = "for another version, pip install onnxruntime (or onnxruntime-gpu) beside assay, or give ort:lib=PATH",
    .open = start,
    .is_default = true,
    .optimizer_off = "level=none",
    .read_profile = read_trace,
    .packages = {.own = {"onnxruntime"}},
    .additions = plugin_additions(),
    .threading =
        {.takes_threads = true, .runs_streams = true, .callers_work = true, .pinning = Threading::Pinning::kWhenAsked},
    .tuning = {.turn = Tuning::Turn::kFirst,
               .device_option = "provider",
               .ignored_devices = {"Azure"},
               .knobs = {{.option = "level", .values = {"extended", "basic"}},
                         {.option = "arena", .values = {"exact", "off"}, .is_for_memory = true},
                         {.option = "config.session.disable_prepacking", .values = {"1"}, .is_for_memory = true}},
               .recommend = recommend},
    .packaging = {.accelerator = accelerator, .image_needs = image_needs, .triton = triton_backend()},
    .support = OperatorSupport{.table = kOperators, .listed_domains = {"ai.onnx.ml", "com.microsoft"}},
    .quantization = QuantizationTarget{.measuring_spec = "ort",
                                       .weights_only = "config.session.qdq_matmulnbits_accuracy_level=1",
                                       .has_integer_results = true,
                                       .has_dynamic_kernels = true,
                                       .has_all_operators = true,
                                       .has_packed_blocks = true,
                                       .multiplies_floats = multiplies_floats},
});

}  // namespace
}  // namespace assay::engines::ort
