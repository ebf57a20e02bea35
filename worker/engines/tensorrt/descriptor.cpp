#include "assay/engines/descriptor.h"

#include <bit>

#include "assay/engines/python_engine.h"
#include "worker/engines/tensorrt/restrictions.h"

namespace assay::engines::tensorrt {
namespace {

constexpr std::string_view kOperators =
#include "worker/engines/tensorrt/operators.inc"
    ;

// Its makers' list leaves out some types that it takes.
bool may_take_unlisted(const Node& node, DType dtype) {
  using enum DType;
  if (node.is("Cast") || node.is("CastLike"))
    return dtype == kInt8 || dtype == kInt4 || dtype == kFloat8E4M3FN || dtype == kFloat4E2M1;
  if (dtype == kInt8) return !node.is("Clip") && !node.is("Mod") && !node.is("DequantizeLinear");
  return (dtype == kInt32 || dtype == kInt64 || dtype == kBool) && !node.is("DequantizeLinear");
}

// The table has the release whose parser is nearest to that of TensorRT for RTX 1.7, which the tests compare it with.
std::optional<Edition> edition_of(Version version) {
  return is_rtx(version) ? std::optional(Edition{"TensorRT for RTX", "11.2"}) : std::nullopt;
}

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  try {
    return open_in_python(std::move(spec), limits);
  } catch (const EngineFailure& failure) {
    if (failure.kind() != EngineFailure::Kind::kMissing) throw;
    throw EngineFailure(failure.kind(), failure.what(),
                        failure.help() + "; with no GPU, pip install tensorrt-rtx, which can still build models");
  }
}

std::optional<Recommendation> recommend(const Deployment& deployment) {
  if (deployment.hardware != "nvidia-gpu" && deployment.hardware != "jetson") return std::nullopt;
  Recommendation advice{
      .fit = Recommendation::Fit::kTunedForHardware,
      .spec = "tensorrt",
      .reasons = {deployment.hardware == "jetson"
                      ? "TensorRT comes with JetPack and can use the DLA; build its plan on the device, whose TensorRT "
                        "may be older than assay's newest table"
                      : "TensorRT is NVIDIA's own engine, and tunes its kernels for the very GPU"},
      .python = text("import assay\n\n# On the target GPU. This builds the plan, and verifies it.\n"
                     "assay.convert({}, output=\"model.plan\")\n",
                     deployment.model_path)};
  if (deployment.model_kind == "transformer")
    advice.reasons.emplace_back("the model is a transformer, whose attention TensorRT fuses");
  return advice;
}

// "x:1x3x8,y:1x4", with one end of each range.
std::string shape_list(std::span<const inputs::ShapeRange> ranges, Dims inputs::ShapeRange::* end) {
  std::vector<std::string> shapes;
  for (const inputs::ShapeRange& range : ranges) {
    std::vector<std::string> sizes;
    for (const int64_t size : range.*end) sizes.push_back(std::to_string(size));
    shapes.push_back(text("{}:{}", range.name.contains(':') ? "'" + range.name + "'" : range.name, join(sizes, "x")));
  }
  return join(shapes, ",");
}

// It builds as backend.py does. Without --stronglyTyped, versions up to 10 would ignore the model's own types.
std::vector<std::string> trtexec_command(Spec& spec, const std::string& onnx, const std::string& plan,
                                         std::span<const inputs::ShapeRange> ranges) {
  std::vector<std::string> words{"trtexec", "--onnx=" + onnx, "--saveEngine=" + plan, "--skipInference",
                                 "--stronglyTyped"};
  if (!ranges.empty()) {
    words.push_back("--minShapes=" + shape_list(ranges, &inputs::ShapeRange::min));
    words.push_back("--optShapes=" + shape_list(ranges, &inputs::ShapeRange::opt));
    words.push_back("--maxShapes=" + shape_list(ranges, &inputs::ShapeRange::max));
  }
  if (spec.take("tf32") == "off") words.emplace_back("--noTF32");
  if (spec.take("sparsity") == "on") words.emplace_back("--sparsity=enable");
  if (const std::string level = spec.take("level"); !level.empty())
    words.push_back("--builderOptimizationLevel=" + level);
  if (const std::string size = spec.take("workspace"); !size.empty())
    words.push_back("--memPoolSize=workspace:" + size);
  return words;
}

// The package `tensorrt` stands for the wheels for CUDA 12 before 10.13.2, and for those for CUDA 13 from then on.
ImageNeeds image_needs(const Spec& /*spec*/, const Info& verified) {
  if (verified.version.empty()) return {.packages = {"tensorrt-cu13"}};
  if (verified.title.ends_with("RTX")) return {.packages = {"tensorrt-rtx-cu13"}};
  return {.packages = {"tensorrt"}, .cuda = version_numbers(verified.version) < VersionNumbers{10, 13, 2} ? 12 : 13};
}

TritonBackend triton_backend() {
  using enum DType;
  return {.config = [](Spec&) { return TritonConfig{"platform: \"tensorrt_plan\"\n"}; },
          .build = TritonBuild{"plan", "/usr/src/tensorrt/bin", trtexec_command},
          .lacked_types = {kFloat64, kInt16, kUint16, kUint32, kUint64, kString}};
}

void check_version(const std::string& version, bool writes_cache) {
  const int64_t major = version_numbers(version)[0];
  if (major < 8) bad_input("TensorRT's version is 8 or later, as in tensorrt:10.3, and not \"{}\"", version);
  if (major > 10 && writes_cache)
    bad_input("TensorRT {} reads no calibration cache; give it the quantised model", major);
}

// A line for each tensor, with the bits of its scale. The heading has 8601 for version 8.6.1, and 100300 for 10.3.
std::string calibration_cache(const std::vector<std::pair<std::string, double>>& peaks, const std::string& version) {
  const auto [major, minor, patch] = version_numbers(version);
  std::string cache =
      text("TRT-{}-EntropyCalibration2\n", (major * (major < 10 ? 1000 : 10000)) + (minor * 100) + patch);
  for (const auto& [name, peak] : peaks) {
    if (name.find_first_of("\r\n") == std::string::npos)
      cache += text("{}: {:08x}\n", name, std::bit_cast<uint32_t>(static_cast<float>((peak > 0 ? peak : 1) / 127)));
  }
  return cache;
}

const Register kEngine({
    .name = "tensorrt",
    .title = "TensorRT",
    .summary =
        "NVIDIA TensorRT, or TensorRT for RTX. assay has built models with the latter, and never run one on a GPU",
    .help = "choose with tensorrt:tf32=off,workspace=4096,sparsity=on,dla=0,extension=PATH",
    .open = start,
    .compiles_ahead = true,
    .packages = {.own = {"tensorrt"}, .others = {"numpy"}, .modules = {"tensorrt", "tensorrt_rtx"}},
    .formats = {{.name = "plan", .target = "plan", .endings = {".plan", ".engine", ".trt"}}},
    .tuning = {.turn = Tuning::Turn::kFirst, .knobs = {{"level", {"5"}}}, .recommend = recommend},
    .packaging = {.accelerator = [](const Spec&) { return Accelerator::kNvidiaGpu; },
                  .image_needs = image_needs,
                  .triton = triton_backend()},
    .support = OperatorSupport{.table = kOperators,
                               .listed_domains = {"ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training",
                                                  "com.microsoft"},
                               .may_take_unlisted = may_take_unlisted,
                               .broken_restriction = broken_restriction,
                               .edition_of = edition_of,
                               .reads_any_opset = Version(11, 0),
                               // It parses any Attention, and builds it only where it has a fused kernel for the type,
                               // the size of the heads and the GPU. The nodes that it would replace always build.
                               .avoided_operators = {"Attention"},
                               .builds_on_first_run = true},
    // Without its fusions ONNX Runtime computes what the nodes say, as a GPU's integer units do.
    .quantization = QuantizationTarget{.measuring_spec = "ort:config.session.disable_quant_qdq=1",
                                       .is_symmetric = true,
                                       .fuses_sum = true,
                                       .looks_up_integers = false,
                                       .is_for_cpus = false,
                                       .block = 64,
                                       .check_version = check_version,
                                       .cache = CalibrationCache{"8.6.1", calibration_cache}},
});

}  // namespace
}  // namespace assay::engines::tensorrt
