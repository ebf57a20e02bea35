#include <absl/strings/escaping.h>

#include <algorithm>

#include "assay/engines/compiled.h"
#include "assay/inputs/samples.h"
#include "assay/package/parts.h"
#include "assay/serve/signature.h"

// A model repository for Triton Inference Server.
namespace assay::package {
namespace {

using engines::Spec;

std::string pbtxt_quoted(std::string_view untrusted) { return '"' + absl::CEscape(untrusted) + '"'; }

std::string parameter(std::string_view key, std::string_view value) {
  return value.empty() ? ""
                       : text("parameters {{ key: \"{}\" value {{ string_value: {} }} }}\n", key, pbtxt_quoted(value));
}

std::string port_text(std::string_view role, const serve::Port& port, bool is_batched) {
  if (!port.dims) {
    throw Error(Cause::kUnsupported, text("Triton needs the rank of \"{}\"", port.name),
                "export the model with the shapes of its inputs and outputs");
  }
  // Triton wants an axis besides the batch's, so clients send [N] as [N,1].
  const Dims dims = port.triton_dims(is_batched);
  return text("{} {{\n  name: {}\n  data_type: {}\n  dims: {}\n{}}}\n", role, pbtxt_quoted(port.name),
              port.triton_type(), dims.empty() ? "[1]" : to_text(dims),
              dims.empty() ? "  reshape { shape: [] }\n" : "");
}

void warn_of_frozen_axes(const Draft& draft, const std::string& built) {
  const serve::Signature signature(draft.work.model);
  for (const serve::Port& port : signature.inputs) {
    if (!std::ranges::contains(port.triton_dims(draft.report.max_batch > 1), -1)) continue;
    return draft.warn({.rule = Rule::kSettingNotCarried,
                       .tensor = port.name,
                       .message = text("the {} will take \"{}\" only in rows like those of {}", built, port.name,
                                       to_text(draft.work.feeds.at(port.name).dims())),
                       .help = "give the range of its dynamic axes with --min-shape and --max-shape"});
  }
}

// The sizes that a file is built for, of each input with a dynamic axis.
std::vector<inputs::ShapeRange> ranges_to_build(const Draft& draft, const std::string& built) {
  std::vector<inputs::ShapeRange> ranges = inputs::shape_ranges(draft.work.model, draft.options.inputs);
  if (ranges.empty()) {
    for (const auto& [name, tensor] : draft.work.feeds)
      ranges.push_back({name, tensor.dims(), tensor.dims(), tensor.dims()});
    warn_of_frozen_axes(draft, built);
  }
  std::erase_if(ranges, [&](const inputs::ShapeRange& range) {
    return inputs::input_named(*draft.work.model.graph, range.name).type.dims().has_value();
  });
  if (draft.report.max_batch <= 1) return ranges;
  for (inputs::ShapeRange& range : ranges) {
    range.min.at(0) = 1;
    range.opt.at(0) = range.max.at(0) = draft.report.max_batch;
  }
  return ranges;
}

// A built file runs only on the kind of device and the version of the engine that built it. So unless the user gives
// one, the package has a script that builds it.
void write_built_file(const Draft& draft, const engines::TritonBuild& build, Spec& spec, const std::string& onnx,
                      const std::string& version_folder) {
  const std::string built = text("{}/model.{}", version_folder, build.ending);
  if (const std::string given = spec.take("model"); !given.empty()) return draft.write(built, Bytes::map(given).view());
  std::vector<std::string> words = build.command(spec, onnx, built, ranges_to_build(draft, build.ending));
  for (std::string& word : words) word = shell_quoted(word);
  const std::string script = text("build_{}.sh", build.ending);
  draft.write(
      script,
      text(
          "#!/bin/sh\n# Run it in the container of Triton {} that will serve the {}, on the same kind of GPU.\nset -e\n"
          "cd \"$(dirname \"$0\")\"\nPATH=\"$PATH:{}\"\nmkdir -p {}\n{}\n",
          draft.options.triton_release, build.ending, build.tool_folder, version_folder, join(words, " \\\n  ")));
  draft.report.steps.push_back("sh " + script);
}

}  // namespace

const engines::TritonBackend& triton_backend_of(const Spec& spec) {
  if (const auto& backend = engines::descriptor_of(spec.name).packaging.triton) return *backend;
  const auto has_backend = [](const engines::EngineDescriptor& engine) { return engine.packaging.triton.has_value(); };
  throw Error(
      Cause::kBadInput, text("Triton has no backend for {}", spec.name),
      text("choose {}; --for k8s and --for docker take any engine", alternatives(engines::engine_names(has_backend))));
}

std::string write_triton_repository(const Draft& draft) {
  const Report& report = draft.report;
  Spec spec = Spec::parse(report.spec);
  const engines::TritonBackend& backend = triton_backend_of(spec);
  const bool is_on_gpu = accelerator_of(spec) == engines::Accelerator::kNvidiaGpu;
  const bool is_batched = report.max_batch > 1;
  const std::string version = text("models/{}/1", report.name);
  const std::string model = backend.build ? text("model/{}.onnx", report.name) : version + "/model.onnx";
  draft.write_model(model);

  const engines::TritonConfig own = backend.config(spec);
  for (const Finding& warning : own.warnings) draft.warn(warning);
  if (backend.build) write_built_file(draft, *backend.build, spec, model, version);

  std::string config = text("name: \"{}\"\n{}", report.name, own.lines);
  for (const auto& [key, value] : own.parameters) config += parameter(key, value);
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
