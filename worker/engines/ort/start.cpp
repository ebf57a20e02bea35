#include "assay/base/files.h"
#include "assay/engines/worker_engine.h"
#include "assay/io/config.h"
#include "worker/engines/ort/ort.h"

namespace assay::engines::ort {
namespace {

constexpr std::string_view kLibrary = "libonnxruntime.so";

constexpr std::string_view kPackageFolder = "onnxruntime/capi";

std::vector<std::string> libraries_on(const Host& host, const std::string& given) {
  const Path folder = install_prefix() / "lib/assay/onnxruntime";
  const Path bundled = library_under(folder, kLibrary, kPackageFolder).value_or(folder / kLibrary);
  if (given == "bundled") return {bundled};
  std::vector<std::string> libraries = libraries_to_try(host, given, kLibrary, kPackageFolder);
  if (libraries.size() > 1 && host.remote.empty()) libraries.push_back(bundled);
  return libraries;
}

// pip puts CUDA's libraries where the loader does not look. A Python program has them from onnxruntime.preload_dlls(),
// or from PyTorch.
void add_nvidia_packages(Host& host, const Path& library) {
  const Path packages = library.parent_path().parent_path().parent_path();
  if (!host.remote.empty() || !library.is_absolute() || !is_folder(packages / "nvidia")) return;
  const char* own = std::getenv("LD_LIBRARY_PATH");
  std::vector<std::string> folders;
  if (own != nullptr && *own != 0) folders.emplace_back(own);
  for (const Path& package : list_folder(packages / "nvidia")) folders.push_back(package / "lib");
  folders.push_back(packages / "tensorrt_libs");
  host.variables.push_back("LD_LIBRARY_PATH=" + join(folders, ":"));
}

// The same settings as the worker makes of these options.
std::string ort_in_python(const Spec& spec) {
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
  if (provider == "cuda" || provider == "tensorrt")
    settings += "    getattr(onnxruntime, \"preload_dlls\", lambda: None)()\n";
  return text(R"(def run(path, inputs):
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    print("onnxruntime", onnxruntime.__version__)
    options = onnxruntime.SessionOptions()
{}    provider = {{name.lower(): name for name in onnxruntime.get_available_providers()}}[{}]
    session = onnxruntime.InferenceSession(path, options, providers=[(provider, {{{}}})])
    return session.run(None, {{each.name: array for each, array in zip(session.get_inputs(), inputs)}})
)",
              settings, io::quoted(provider + "executionprovider"), join(provider_options, ", "));
}

}  // namespace

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  Host host = native_host(spec);
  const std::vector<std::string> libraries = libraries_on(host, spec.take("lib"));
  if (spec.options.contains("provider")) add_nvidia_packages(host, libraries.at(0));
  return open_in_worker({spec, host, libraries,
                         "name a libonnxruntime.so with --engine ort:lib=PATH, or use assay's own with ort:lib=bundled",
                         ort_in_python(spec)},
                        limits);
}

}  // namespace assay::engines::ort
