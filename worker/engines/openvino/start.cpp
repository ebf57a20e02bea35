#include "assay/engines/worker_engine.h"
#include "assay/io/config.h"
#include "worker/engines/openvino/openvino.h"

namespace assay::engines::openvino {
namespace {

// The same settings as the worker makes of these options.
std::string openvino_in_python(const Spec& spec) {
  const std::map<std::string, std::string> keys{{"precision", "INFERENCE_PRECISION_HINT"},
                                                {"mode", "EXECUTION_MODE_HINT"},
                                                {"threads", "INFERENCE_NUM_THREADS"},
                                                {"hint", "PERFORMANCE_HINT"},
                                                {"streams", "NUM_STREAMS"},
                                                {"pin", "ENABLE_CPU_PINNING"}};
  std::string device = "CPU";
  std::string extensions;
  std::vector<std::string> properties;
  for (auto [key, value] : spec.options) {
    if (key == "device") device = uppercase(value);
    if (key == "mode" || key == "hint") value = uppercase(value);
    if (key == "pin") value = value == "on" ? "YES" : "NO";
    if (key == "precision") value = lowercase(value).starts_with("fp") ? "f" + value.substr(2) : lowercase(value);
    for (const std::string& path : key == "extension" ? split(value, ':') : std::vector<std::string>())
      extensions += text("    core.add_extension({})\n", io::quoted(std::filesystem::absolute(path).string()));
    if (!keys.contains(key) && !key.starts_with("property.")) continue;
    const std::string name = keys.contains(key) ? keys.at(key) : key.substr(key.find('.') + 1);
    properties.push_back(text("{}: {}", io::quoted(name), io::quoted(value)));
  }
  return text(R"(def run(path, inputs):
    sys.modules["openvino.tools.ovc"] = None  # which would send telemetry
    import openvino

    print("openvino", openvino.get_version())
    core = openvino.Core()
{}    compiled = core.compile_model(path, {}, {{{}}})
    return compiled(inputs[: len(compiled.inputs)], share_inputs=True).to_tuple()
)",
              extensions, io::quoted(device), join(properties, ", "));
}

}  // namespace

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  const Host host = native_host(spec);
  const auto libraries = libraries_to_try(host, spec.take("lib"), "libopenvino_c.so", "openvino/libs");
  return open_in_worker(
      {spec, host, libraries, "pip install openvino beside assay, or name its libopenvino_c.so with openvino:lib=PATH",
       openvino_in_python(spec)},
      limits);
}

std::unique_ptr<Engine> start_ir_writer(Spec spec, const TimeLimits& limits) {
  // The IR is the same for every device and precision.
  std::erase_if(spec.options,
                [](const auto& option) { return option.first != "python" && option.first != "extension"; });
  const Host host = python_host(spec, {"openvino"});
  return open_in_worker({.spec = spec,
                         .host = host,
                         .install_help = "pip install openvino beside assay, or write a .blob, which needs no Python",
                         .converts_to = "openvino"},
                        limits);
}

}  // namespace assay::engines::openvino
