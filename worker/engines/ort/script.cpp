#include "assay/io/config.h"
#include "worker/engines/ort/ort.h"
#include "worker/engines/ort/plugins.h"

namespace assay::engines::ort {
namespace {

using Options = std::map<std::string, std::string>;

// The lines that make `session` on a provider that the library has itself.
std::string with_own_provider(const std::string& provider, const std::string& options) {
  std::string lines;
  if (provider == "cuda" || provider == "tensorrt")
    lines = "    getattr(onnxruntime, \"preload_dlls\", lambda: None)()\n";
  return lines + text(R"(    provider = {{name.lower(): name for name in onnxruntime.get_available_providers()}}[{}]
    session = onnxruntime.InferenceSession(path, options, providers=[(provider, {}){}])
)",
                      io::quoted(provider + "executionprovider"), options,
                      provider == "tensorrt" ? ", \"CUDAExecutionProvider\"" : "");
}

// A known plugin is taken from its wheel, so that the script also runs on another machine.
std::string with_plugin(const Options& given, const std::string& provider, const std::string& options) {
  const PluginProvider* known = plugin_named(provider);
  std::string lines = given.contains("plugin")
                          ? text("    library = {}\n", io::quoted(given.at("plugin")))
                          : text("    import {0}\n\n    library = {0}.get_library_path()\n", known->folder);
  lines += text("    settings = {}\n", options);
  if (provider == "webgpu") {
    lines += "    os.environ.setdefault(\"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER\", \"1\")\n";
    if (given.contains("preload"))
      lines += text("    if os.path.exists({0}):\n        __import__(\"ctypes\").CDLL({0})\n",
                    io::quoted(given.at("preload")));
  }
  if (provider == "qnn") {
    lines += R"(    if "backend_type" not in settings:
        settings.setdefault("backend_path", os.path.join(os.path.dirname(library), "libQnnHtp.so"))
    if os.uname().machine == "x86_64" and "htp_arch" not in settings:
        settings.setdefault("soc_model", "57")
)";
  }
  return lines +
         R"(    if not any(each.ep_metadata.get("library_path") == library for each in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library("plugin", library)
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_metadata.get("library_path") == library]
    options.add_provider_for_devices(devices[:1], settings)
    session = onnxruntime.InferenceSession(path, options)
)";
}

}  // namespace

std::string script_for(const Spec& spec) {
  const std::map<std::string, std::string> levels{
      {"none", "DISABLE_ALL"}, {"basic", "ENABLE_BASIC"}, {"extended", "ENABLE_EXTENDED"}, {"all", "ENABLE_ALL"}};
  std::string settings;
  const int64_t threads = spec.options.contains("threads") ? parse_integer(spec.options.at("threads")).value_or(0) : 0;
  std::string provider = "cpu";
  std::vector<std::string> provider_options;
  const auto set = [&](const std::string& line) { settings += text("    options.{}\n", line); };
  const auto configure = [&](const std::string& key, const std::string& value) {
    set(text("add_session_config_entry({}, {})", io::quoted(key), io::quoted(value)));
  };
  for (const auto& [key, value] : spec.options) {
    const std::string rest = key.substr(key.find('.') + 1);
    if (key == "provider") provider = lowercase(value.substr(0, value.rfind("ExecutionProvider")));
    if (key == "threads") set(text("intra_op_num_threads = {}", threads));
    if (key == "level" && levels.contains(value))
      set("graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_" + levels.at(value));
    if (key == "spin") configure("session.intra_op.allow_spinning", value == "on" ? "1" : "0");
    if (key == "arena" && value == "off") set("enable_cpu_mem_arena = False");
    if (key == "arena" && value == "exact") {
      settings +=
          R"(    cpu = onnxruntime.OrtMemoryInfo("Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT)
    onnxruntime.create_and_register_allocator(cpu, onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1}))
)";
      configure("session.use_env_allocators", "1");
    }
    if (key == "pin" && value == "on" && threads > 1) {
      settings += text("    cores = (sorted(os.sched_getaffinity(0)) * {0})[1:{0}]\n", threads);
      set(R"(add_session_config_entry("session.intra_op_thread_affinities", ";".join(str(core + 1) for core in cores)))");
    }
    if (key == "disable") configure("optimization.disable_specified_optimizers", join(split(value, '+'), ";"));
    for (const std::string& path : key == "extension" ? split(value, ':') : std::vector<std::string>())
      set(text("register_custom_ops_library({})", io::quoted(std::filesystem::absolute(path).string())));
    if (key.starts_with("config.")) configure(rest, value);
    if (key.starts_with("provider.")) provider_options.push_back(text("{}: {}", io::quoted(rest), io::quoted(value)));
  }
  const bool is_plugin = spec.options.contains("plugin") || spec.options.contains("installed-plugin");
  const std::string options = text("{{{}}}", join(provider_options, ", "));
  return text(R"(def run(path, inputs):
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    print("onnxruntime", onnxruntime.__version__)
    options = onnxruntime.SessionOptions()
{}{}    return session.run(None, {{each.name: array for each, array in zip(session.get_inputs(), inputs)}})
)",
              settings,
              is_plugin ? with_plugin(spec.options, provider, options) : with_own_provider(provider, options));
}

}  // namespace assay::engines::ort
