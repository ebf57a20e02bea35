#include <cstdlib>

#include "assay/base/files.h"
#include "assay/engines/builtin.h"
#include "assay/engines/worker_engine.h"
#include "assay/io/config.h"

namespace assay::engines {
namespace {

constexpr std::string_view kLibrary = "libonnxruntime.so";

// What a folder holds whose name starts so. A folder that is not there holds nothing.
std::vector<Path> entries_starting(const Path& folder, std::string_view start) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error) || ::access(folder.c_str(), R_OK) != 0) return {};
  std::vector<Path> entries = list_folder(folder);
  std::erase_if(entries, [&](const Path& entry) { return !entry.filename().string().starts_with(start); });
  return entries;
}

// The library in a folder, a Python package, an environment or an unpacked release.
std::optional<Path> library_under(const Path& root) {
  std::vector<Path> folders{root, root / "capi"};
  for (const char* lib : {"lib", "lib64"}) {
    for (const Path& python : entries_starting(root / lib, "python3")) {
      for (const char* packages : {"site-packages", "dist-packages"})
        folders.push_back(python / packages / "onnxruntime/capi");
    }
    folders.push_back(root / lib);
  }
  for (const Path& folder : folders) {
    if (const auto found = entries_starting(folder, kLibrary); !found.empty()) return found.back();
  }
  return std::nullopt;
}

std::vector<std::string> libraries_to_try(const std::string& given) {
  const Path bundled_folder = install_prefix() / "lib/assay/onnxruntime";
  const Path bundled = library_under(bundled_folder).value_or(bundled_folder / kLibrary);
  if (given == "bundled") return {bundled};
  if (!given.empty()) {
    // A bare name that is no file here is left to the loader.
    std::error_code error;
    const bool is_path = std::filesystem::exists(given, error);
    return {is_path ? std::filesystem::absolute(library_under(given).value_or(given)).string() : given};
  }

  std::vector<Path> environments{install_prefix()};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* active = std::getenv(variable); active != nullptr && *active != 0)
      environments.emplace_back(active);
  }
  for (const Path& environment : environments) {
    if (const auto library = library_under(environment)) return {*library};
  }
  return {text("{}.1", kLibrary), std::string(kLibrary), bundled};
}

// The same settings as the worker makes of these options.
std::string in_python(const Spec& spec) {
  const std::map<std::string, std::string> levels{
      {"none", "DISABLE_ALL"}, {"basic", "ENABLE_BASIC"}, {"extended", "ENABLE_EXTENDED"}, {"all", "ENABLE_ALL"}};
  std::string settings;
  std::string provider = "cpu";
  std::vector<std::string> provider_options;
  const auto set = [&](const std::string& line) { settings += text("    options.{}\n", line); };
  const auto configure = [&](const std::string& key, const std::string& value) {
    set(text("add_session_config_entry({}, {})", io::quoted(key), io::quoted(value)));
  };
  for (const auto& [key, value] : spec.options) {
    const std::string rest = key.substr(key.find('.') + 1);
    if (key == "provider") provider = lowercase(value.substr(0, value.rfind("ExecutionProvider")));
    if (key == "threads") set(text("intra_op_num_threads = {}", parse_integer(value).value_or(0)));
    if (key == "level" && levels.contains(value))
      set("graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_" + levels.at(value));
    if (key == "disable") configure("optimization.disable_specified_optimizers", join(split(value, '+'), ";"));
    if (key.starts_with("config.")) configure(rest, value);
    if (key.starts_with("provider.")) provider_options.push_back(text("{}: {}", io::quoted(rest), io::quoted(value)));
  }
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

std::unique_ptr<Engine> open_ort(Spec spec, const TimeLimits& limits) {
  const std::vector<std::string> libraries = libraries_to_try(spec.take("lib"));
  return open_in_worker(spec, libraries, limits,
                        "name a libonnxruntime.so with --engine ort:lib=PATH, or use assay's own with ort:lib=bundled",
                        in_python(spec));
}

}  // namespace assay::engines
