#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/engines/compiled.h"
#include "assay/engines/own_files.h"
#include "assay/io/model_file.h"
#include "assay/io/template.h"
#include "assay/package/parts.h"

// The context of a container image that runs `assay serve`.
namespace assay::package {
namespace {

namespace fs = std::filesystem;
using engines::Spec;

engines::ImageNeeds needs_of(const Spec& spec, const Report& report) {
  const engines::EngineDescriptor& engine = engines::descriptor_of(spec.name);
  if (engine.packaging.image_needs == nullptr) return {.packages = engine.packages.own};
  return engine.packaging.image_needs(spec, report.engine);
}

// The arguments of `pip install`. The engine's own packages are pinned to the version that was verified.
std::string python_packages(const Spec& spec, const Report& report, std::vector<std::string> packages) {
  const std::string version = report.engine.version.substr(0, report.engine.version.find_first_not_of("0123456789."));
  const std::string pin = version.empty() || version.ends_with('.') ? "" : "==" + version;
  for (std::string& package : packages) {
    if (!package.contains("==")) package += pin;
    package = shell_quoted(package);
  }
  packages.append_range(engines::descriptor_of(spec.name).packages.others);
  return join(packages, " ");
}

// Each has the cuDNN that the wheels for its CUDA link to.
std::string base_with_cuda(int major) {
  const std::map<int, std::string> tags{{11, "11.8.0-cudnn8-runtime-ubuntu22.04"},
                                        {12, "12.9.1-cudnn-runtime-ubuntu24.04"},
                                        {13, "13.0.2-cudnn-runtime-ubuntu24.04"}};
  return "nvidia/cuda:" + tags.at(major);
}

constexpr auto kDockerfile = R"(ARG BASE={{ base }}
FROM ${BASE}
{% if system_packages != "" %}
RUN apt-get update && apt-get install -y --no-install-recommends {{ system_packages }} && rm -rf /var/lib/apt/lists
{% endif %}
{% if python_packages != "" %}
RUN python3 -m venv /opt/assay && /opt/assay/bin/pip install --no-cache-dir {{ python_packages }}
{% endif %}
{% if library_folder != "" %}
RUN echo /opt/assay/lib/python3*/site-packages/{{ library_folder }} > /etc/ld.so.conf.d/assay.conf && ldconfig
{% endif %}
COPY --chown=65532:65532 assay/ /opt/assay/
COPY --chown=65532:65532 model/ /model/
USER 65532:65532
ENV HOME=/tmp ORT_DISABLE_TELEMETRY=1
EXPOSE 8000
ENTRYPOINT {{ json(command) }}
)";

void copy_in(const Draft& draft, const Path& from, const Path& to) {
  std::error_code error;
  fs::copy(from, draft.folder.place_of(to), fs::copy_options::recursive, error);
  if (error) throw Error(Cause::kUnavailable, text("cannot copy {}: {}", from.string(), error.message()));
}

std::string spec_in_image(const Draft& draft) {
  Spec spec = Spec::parse(draft.report.spec);
  const engines::EngineDescriptor& engine = engines::descriptor_of(spec.name);
  for (const char* key : {"python", "cache"}) spec.take(key);
  if (!engine.has_users_library) spec.take("lib");
  std::string spec_string = spec.name;
  for (const auto& [key, value] : spec.options)
    spec_string = Spec::parse(spec_string).with_option(text("{}={}", key, value));
  if (engine.packaging.precision_option != nullptr && draft.report.needs.is_measured) {
    if (const std::string option = engine.packaging.precision_option(spec, draft.report.engine); !option.empty())
      spec_string = spec.with_option(option);
  }
  return engines::with_own_files(spec_string, [&](const std::string& key, const Path& file) {
    std::vector<Path> files{file};
    if (const Path weights = engines::weights_file_of(file); is_there(weights)) files.push_back(weights);
    if (key == "model" && engines::engine_for_file(file).empty()) files.append_range(io::data_files_of(file));
    const Path place = Path("model") / key;
    for (const Path& each : files) copy_in(draft, each, place / each.filename());
    draft.report.files.push_back((place / file.filename()).string());
    return ("/" / place / file.filename()).string();
  });
}

}  // namespace

std::string write_image(const Draft& draft) {
  const Report& report = draft.report;
  const Spec spec = Spec::parse(report.spec);
  const Device device = device_for(spec);
  std::string model = text("model/{}.onnx", report.name);
  draft.write_model(model);
  copy_in(draft, install_prefix() / "bin/assay", "assay/bin/assay");
  for (const Path& each : list_folder(install_prefix() / "lib/assay")) {
    if (each.filename() != "testing") copy_in(draft, each, "assay/lib/assay" / each.filename());
  }
  draft.report.files.emplace_back("assay/");

  std::vector<std::string> words{"/opt/assay/bin/assay",
                                 "serve",
                                 "/" + model,
                                 "--host",
                                 "0.0.0.0",
                                 "--port",
                                 "8000",
                                 "--engine",
                                 spec_in_image(draft),
                                 "--instances",
                                 std::to_string(report.instances),
                                 "--max-batch",
                                 std::to_string(report.max_batch)};
  for (const std::string& shape : draft.options.inputs.shapes)
    words.append_range(std::array<std::string, 2>{"--shape", shape});
  for (const std::string& range : draft.options.inputs.ranges)
    words.append_range(std::array<std::string, 2>{"--range", range});

  const engines::ImageNeeds needs = needs_of(spec, report);
  const bool has_cuda = accelerator_of(spec) == engines::Accelerator::kNvidiaGpu;
  draft.write("Dockerfile",
              io::render_text(kDockerfile, {{"base", has_cuda ? base_with_cuda(needs.cuda) : device.base},
                                            {"system_packages", device.system_packages},
                                            {"python_packages", python_packages(spec, report, needs.packages)},
                                            {"library_folder", needs.library_folder},
                                            {"command", words}}));
  draft.report.steps.push_back(text("docker build -t {} .", shell_quoted(draft.options.image)));

  if (engines::descriptor_of(spec.name).packaging.runs_users_code || device.lacks_drivers) {
    draft.warn({.rule = Rule::kImageIncomplete,
                .message = "the image lacks any drivers and libraries that this engine or device needs",
                .help = "build on an image that has them, with --build-arg BASE=IMAGE, or add them to the Dockerfile"});
  }
  return model;
}

}  // namespace assay::package
