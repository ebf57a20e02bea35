#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/engines/compiled.h"
#include "assay/inputs/samples.h"
#include "assay/package/parts.h"
#include "assay/serve/signature.h"

// A model repository for Triton Inference Server.
namespace assay::package {
namespace {

using engines::Spec;

std::string in_pbtxt(std::string_view untrusted) { return '"' + absl::CEscape(untrusted) + '"'; }

std::string parameter(std::string_view key, std::string_view value) {
  return value.empty() ? "" : text("parameters {{ key: \"{}\" value {{ string_value: {} }} }}\n", key, in_pbtxt(value));
}

std::string port_text(std::string_view role, const serve::Port& port, bool is_batched) {
  if (!port.dims) {
    throw Error(Cause::kUnsupported, text("Triton needs the rank of \"{}\"", port.name),
                "export the model with the shapes of its inputs and outputs");
  }
  // Triton has no scalars.
  const Dims dims = port.triton_dims(is_batched);
  return text("{} {{\n  name: {}\n  data_type: {}\n  dims: {}\n{}}}\n", role, in_pbtxt(port.name), port.triton_type(),
              dims.empty() ? "[1]" : to_text(dims), dims.empty() && is_batched ? "  reshape { shape: [] }\n" : "");
}

// These take the options that the backend has.
std::string ort_settings(Spec& spec, const Draft& draft) {
  const std::string provider = lowercase(spec.take("provider"));
  if (!provider.empty() && !provider.starts_with("cpu") &&
      device_for(Spec::parse(draft.report.spec)).resource != "nvidia.com/gpu")
    bad_input("Triton's ONNX Runtime is set up here for cpu, cuda and tensorrt, not for {}", provider);
  std::string lines = "backend: \"onnxruntime\"\n" + parameter("intra_op_thread_count", spec.take("threads"));
  std::string optimization;
  const std::map<std::string, int> levels{{"none", 2}, {"basic", -1}, {"extended", 1}};
  if (const auto level = levels.find(spec.take("level")); level != levels.end())
    optimization += text("  graph {{ level: {} }}\n", level->second);
  if (provider.starts_with("tensorrt"))
    optimization += "  execution_accelerators { gpu_execution_accelerator { name: \"tensorrt\" } }\n";
  return optimization.empty() ? lines : text("{}optimization {{\n{}}}\n", lines, optimization);
}

std::string openvino_settings(Spec& spec, const Draft& draft) {
  const std::string precision = spec.take("precision");
  if (precision != "bf16") {
    draft.warn(
        {.rule = Rule::kSettingNotCarried,
         .message = "Triton's OpenVINO backend cannot be held to a precision, and takes bfloat16 where the CPU has it",
         .help = "run the smoke test on the nodes that will serve it"});
  }
  return "backend: \"openvino\"\ndefault_model_filename: \"model.onnx\"\n" +
         parameter("PERFORMANCE_HINT", uppercase(spec.take("hint"))) +
         parameter("INFERENCE_NUM_THREADS", spec.take("threads")) + parameter("NUM_STREAMS", spec.take("streams")) +
         parameter("HINT_BF16", precision == "bf16" ? "YES" : "") + parameter("TARGET_DEVICE", spec.take("device"));
}

void warn_of_frozen_axes(const Draft& draft) {
  const serve::Signature signature(draft.work.model);
  for (const serve::Port& port : signature.inputs) {
    if (!std::ranges::contains(port.triton_dims(draft.report.max_batch > 1), -1)) continue;
    return draft.warn({.rule = Rule::kSettingNotCarried,
                       .tensor = port.name,
                       .message = text("the plan will take \"{}\" only in rows like those of {}", port.name,
                                       to_text(draft.work.feeds.at(port.name).dims())),
                       .help = "give the range of its dynamic axes with --min-shape and --max-shape"});
  }
}

// A plan runs only on the kind of GPU and the version of TensorRT that built it.
std::string plan_script(Spec& spec, const Draft& draft, const std::string& model, const std::string& plan) {
  std::vector<inputs::ShapeRange> ranges = inputs::shape_ranges(draft.work.model, draft.options.inputs);
  if (ranges.empty()) {
    for (const auto& [name, tensor] : draft.work.feeds)
      ranges.push_back({name, tensor.dims(), tensor.dims(), tensor.dims()});
    warn_of_frozen_axes(draft);
  }
  std::array<std::vector<std::string>, 3> shapes;
  for (inputs::ShapeRange& range : ranges) {
    if (inputs::input_named(*draft.work.model.graph, range.name).type.dims()) continue;
    if (draft.report.max_batch > 1) {
      range.min.at(0) = 1;
      range.opt.at(0) = range.max.at(0) = draft.report.max_batch;
    }
    for (const auto [list, dims] : std::views::zip(shapes, std::array{range.min, range.opt, range.max})) {
      const std::vector<std::string> sizes(
          std::from_range, dims | std::views::transform([](int64_t size) { return std::to_string(size); }));
      list.push_back(text("{}:{}", range.name.contains(':') ? "'" + range.name + "'" : range.name, join(sizes, "x")));
    }
  }
  // As the engine `tensorrt` builds it. Up to version 10 the model's own types would else be ignored.
  std::vector<std::string> words{"trtexec", "--onnx=" + model, "--saveEngine=" + plan, "--skipInference",
                                 "--stronglyTyped"};
  for (const auto [list, end] : std::views::zip(shapes, std::array{"min", "opt", "max"})) {
    if (!list.empty()) words.push_back(text("--{}Shapes={}", end, join(list, ",")));
  }
  if (spec.take("tf32") == "off") words.emplace_back("--noTF32");
  if (spec.take("sparsity") == "on") words.emplace_back("--sparsity=enable");
  if (const std::string level = spec.take("level"); !level.empty())
    words.push_back("--builderOptimizationLevel=" + level);
  if (const std::string size = spec.take("workspace"); !size.empty())
    words.push_back("--memPoolSize=workspace:" + size);
  for (std::string& word : words) word = in_shell(word);
  return text(
      "#!/bin/sh\n# Run it in the Triton container that will serve the plan, on the same kind of GPU.\nset -e\n"
      "cd \"$(dirname \"$0\")\"\nPATH=\"$PATH:/usr/src/tensorrt/bin\"\nmkdir -p {}\n{}\n",
      Path(plan).parent_path().string(), join(words, " \\\n  "));
}

}  // namespace

void require_triton_backend(const Spec& spec) {
  if (std::ranges::contains(std::array{"ort", "openvino", "tensorrt"}, spec.name)) return;
  throw Error(Cause::kBadInput, text("Triton has no backend for {}", spec.name),
              "choose ort, openvino or tensorrt; --for k8s and --for docker take any engine");
}

std::string write_triton_repository(const Draft& draft) {
  const Report& report = draft.report;
  Spec spec = Spec::parse(report.spec);
  const bool is_on_gpu = device_for(spec).resource == "nvidia.com/gpu";
  const bool is_batched = report.max_batch > 1;
  const std::string version = text("models/{}/1/", report.name);
  const std::string model = spec.name == "tensorrt" ? text("model/{}.onnx", report.name) : version + "model.onnx";
  draft.write_model(model);

  std::string config = text("name: \"{}\"\n", report.name);
  if (spec.name == "ort") config += ort_settings(spec, draft);
  if (spec.name == "openvino") config += openvino_settings(spec, draft);
  if (spec.name == "tensorrt") {
    config += "platform: \"tensorrt_plan\"\n";
    if (const std::string plan = spec.take("model"); !plan.empty()) {
      draft.write(version + "model.plan", Bytes::map(plan).view());
    } else {
      draft.write("build_plan.sh", plan_script(spec, draft, model, version + "model.plan"));
      draft.report.steps.emplace_back("sh build_plan.sh");
    }
  }
  config += text("max_batch_size: {}\n", is_batched ? report.max_batch : 0);
  const serve::Signature signature(draft.work.model);
  for (const serve::Port& port : signature.inputs) config += port_text("input", port, is_batched);
  for (const serve::Port& port : signature.outputs) config += port_text("output", port, is_batched);
  if (is_batched) config += "dynamic_batching {}\n";
  config += text("instance_group {{ count: {} kind: KIND_{} }}\n", report.instances, is_on_gpu ? "GPU" : "CPU");
  draft.write(text("models/{}/config.pbtxt", report.name), config);

  for (const auto& [key, value] : spec.options) {
    if (key == "lib" || key == "python" || key == "cache" || key == "profile") continue;
    draft.warn({.rule = Rule::kSettingNotCarried,
                .message = text("Triton will run without {}={}", key, value),
                .help = "run the smoke test; `--for k8s` and `--for docker` keep every setting"});
  }
  return model;
}

}  // namespace assay::package
