#include <algorithm>
#include <array>

#include "worker/engines/openvino/openvino.h"

namespace assay::engines::openvino {
namespace {

constexpr std::string_view kOperators =
#include "worker/engines/openvino/operators.inc"
    ;

// A model with no weights may come without their file.
bool has_constants(std::string_view xml) { return xml.contains("type=\"Const\""); }

std::string python_for_streams(int64_t streams) {
  return text(
      "queue = openvino.AsyncInferQueue(compiled, {})  # once\nqueue.start_async(inputs, share_inputs=True)\n"
      "queue.wait_all()\noutputs = queue[0].results.to_tuple()  # or take them in queue.set_callback\n",
      streams);
}

std::optional<Recommendation> recommend(const Deployment& deployment) {
  if (deployment.hardware != "intel-cpu" && deployment.hardware != "arm") return std::nullopt;
  return Recommendation{
      .fit = Recommendation::Fit::kTunedForHardware,
      .spec = "openvino",
      .reasons = {deployment.hardware == "arm"
                      ? "it runs on Arm too, and is worth measuring there"
                      : "OpenVINO is Intel's own engine, and uses its AMX, VNNI and bfloat16 units"},
      .python = text("import openvino\n\ncompiled = openvino.compile_model({}, \"CPU\")\noutputs = compiled(inputs)\n",
                     deployment.model_path)};
}

Accelerator accelerator(const Spec& spec) {
  const std::string device = lowercase(Spec(spec).take("device"));
  if (device.starts_with("gpu")) return Accelerator::kIntelGpu;
  return device.starts_with("npu") ? Accelerator::kIntelNpu : Accelerator::kNone;
}

std::string precision_option(const Spec& spec, const Info& verified) {
  if (spec.options.contains("precision") || spec.options.contains("mode") || spec.options.contains("profile"))
    return {};
  const std::map<std::string, std::string> names{{"float32", "f32"}, {"bfloat16", "bf16"}, {"float16", "f16"}};
  const auto name = names.find(verified.profile.name);
  return name != names.end() ? "precision=" + name->second : "";
}

TritonConfig triton_config(Spec& spec) {
  const bool is_bfloat16 = spec.take("precision") == "bf16";
  TritonConfig config{"backend: \"openvino\"\ndefault_model_filename: \"model.onnx\"\n",
                      {{"PERFORMANCE_HINT", uppercase(spec.take("hint"))},
                       {"INFERENCE_NUM_THREADS", spec.take("threads")},
                       {"NUM_STREAMS", spec.take("streams")},
                       {"HINT_BF16", is_bfloat16 ? "YES" : ""},
                       {"TARGET_DEVICE", spec.take("device")}}};
  if (!is_bfloat16) {
    config.warnings.push_back(
        {.rule = Rule::kSettingNotCarried,
         .message = "Triton's OpenVINO backend cannot be held to a precision, and takes bfloat16 where the CPU has it",
         .help = "run the smoke test on the nodes that will serve it"});
  }
  return config;
}

// With a max_batch_size, the backend compiles the model for exactly that many rows. ENABLE_BATCH_PADDING is no way out:
// each run then costs a full batch, no other axis may be dynamic, and a padded run that follows a full one writes into
// the buffer of that finished request. Without a max_batch_size, the first axis stays dynamic.
TritonBackend triton_backend() {
  return {.config = triton_config,
          .lacked_types = {DType::kFloat64, DType::kBfloat16, DType::kString},
          .why_no_batches = "Triton's OpenVINO backend would then take only full batches",
          .refuses_bounded_axes = true};
}

// The name of a kernel's implementation ends in the type that it computes in.
bool multiplies_floats(const Kernel& kernel) {
  constexpr std::array kProducts{"Convolution", "GroupConvolution", "ConvolutionBackpropData", "Deconvolution",
                                 "Gemm",        "MatMul",           "FullyConnected"};
  const std::string form = lowercase(kernel.form);
  return std::ranges::contains(kProducts, kernel.op) && !form.ends_with("i8") && !form.ends_with("u8");
}

const Register kEngine({
    .name = "openvino",
    .title = "OpenVINO",
    .summary = "OpenVINO",
    .help = "choose with openvino:device=GPU,precision=f32|bf16|f16",
    .open = start,
    .read_profile = kernels_in,
    .packages = {.own = {"openvino"}, .modules = {"openvino"}},
    .formats = {{.name = "ir",
                 .target = "openvino",
                 .endings = {".xml"},
                 .weights_ending = ".bin",
                 .needs_weights = has_constants,
                 .tap = tap_ir,
                 .open_converter = start_ir_writer,
                 .converter_options = {"python"}},
                {.name = "blob", .target = "openvino", .endings = {".blob"}}},
    .threading = {.takes_threads = true,
                  .runs_streams = true,
                  .pinning = Threading::Pinning::kUnasked,
                  .streams_option = "streams",
                  .options_that_set_streams = {"hint", "streams"},
                  .python_for_streams = python_for_streams},
    .tuning = {.turn = Tuning::Turn::kFirst, .recommend = recommend},
    .packaging = {.accelerator = accelerator, .precision_option = precision_option, .triton = triton_backend()},
    .support = OperatorSupport{.table = kOperators, .listed_domains = {"ai.onnx.ml"}},
    .quantization = QuantizationTarget{.measuring_spec = "openvino:precision=f32",
                                       .weights_only = "mode=accuracy",
                                       .fuses_sum = true,
                                       .multiplies_floats = multiplies_floats},
});

}  // namespace
}  // namespace assay::engines::openvino
