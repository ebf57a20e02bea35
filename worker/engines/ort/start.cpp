#include "assay/base/files.h"
#include "assay/engines/worker_engine.h"
#include "worker/engines/ort/ort.h"
#include "worker/engines/ort/plugins.h"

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

// The option python= names an interpreter, or its environment.
std::string environment_in(Spec& spec) {
  const std::string given = spec.take("python");
  if (given.empty()) return {};
  if (!is_there(given)) bad_input("the option python names {}, which is not there", given);
  return is_folder(given) ? given : std::filesystem::absolute(given).parent_path().parent_path().string();
}

// Tells the worker where the provider's plugin is, and what it needs.
void add_plugin(const PluginProvider& plugin, const std::string& environment, Hosted& hosted) {
  std::map<std::string, std::string>& options = hosted.spec.options;
  options["provider"] = plugin.registered;
  hosted.provider_help = how_to_get(plugin);
  if (!hosted.host.remote.empty()) return;
  const bool is_given = options.contains("plugin");
  const std::optional<Path> library = is_given ? options.at("plugin") : installed_library(plugin, environment);
  if (!library) return;
  if (!is_given) options["installed-plugin"] = *library;
  const std::vector<std::string> before = libraries_before(plugin, *library, environment, hosted.host);
  if (!before.empty()) options["preload"] = join(before, ":");
}

}  // namespace

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  const Host host = native_host(spec);
  std::string library = spec.take("lib");
  std::string environment = environment_in(spec);
  if (library.empty() && !environment.empty() && library_under(environment, kLibrary, kPackageFolder))
    library = environment;
  const std::string provider = Spec(spec).take("provider");
  const PluginProvider* by_file = plugin_in(Spec(spec).take("plugin"));
  const PluginProvider* plugin = provider.empty() ? by_file : plugin_named(provider);
  if (by_file != nullptr && by_file != plugin)
    bad_input("the plugin {} is {}, and not {}", by_file->library, by_file->registered, provider);
  if (environment.empty() && is_folder(library)) environment = library;
  // A plugin's wheel need not bring ONNX Runtime along.
  if (plugin != nullptr && is_folder(library) && !library_under(library, kLibrary, kPackageFolder)) library.clear();
  if (plugin == nullptr && !environment.empty() && library.empty()) library = environment;
  if (const auto given = spec.options.find("plugin"); given != spec.options.end() && host.remote.empty())
    given->second = std::filesystem::absolute(given->second);

  Hosted hosted{spec, host, libraries_on(host, library),
                "name a libonnxruntime.so with --engine ort:lib=PATH, or use assay's own with ort:lib=bundled"};
  if (!provider.empty() || plugin != nullptr) add_nvidia_packages(hosted.host, hosted.libraries.at(0));
  if (plugin != nullptr) add_plugin(*plugin, environment, hosted);
  hosted.python = script_for(hosted.spec);
  return open_in_worker(hosted, limits);
}

}  // namespace assay::engines::ort
