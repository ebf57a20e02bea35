#include "assay/engines/hosting.h"

#include <algorithm>
#include <cstdlib>

#include "assay/base/files.h"

namespace assay::engines {
namespace {

// What a folder holds whose name starts so. A folder that is not there holds nothing.
std::vector<Path> entries_starting(const Path& folder, std::string_view start) {
  if (!is_folder(folder) || ::access(folder.c_str(), R_OK) != 0) return {};
  std::vector<Path> entries = list_folder(folder);
  std::erase_if(entries, [&](const Path& entry) { return !entry.filename().string().starts_with(start); });
  return entries;
}

std::vector<Path> package_folders(const Path& environment) {
  std::vector<Path> folders;
  for (const char* lib : {"lib", "lib64"}) {
    for (const Path& python : entries_starting(environment / lib, "python3")) {
      for (const char* packages : {"site-packages", "dist-packages"}) folders.push_back(python / packages);
    }
  }
  return folders;
}

std::string python_for(const std::string& given, const std::vector<std::string>& modules) {
  if (!given.empty()) return is_folder(given) ? (Path(given) / "bin/python").string() : given;
  std::vector<Path> found = environments();
  // A user's own class belongs to the active environment.
  if (modules.empty()) std::ranges::rotate(found, found.begin() + 1);
  std::erase_if(found, [](const Path& environment) { return !is_there(environment / "bin/python"); });
  std::ranges::stable_partition(found, [&](const Path& environment) {
    return std::ranges::any_of(package_folders(environment), [&](const Path& folder) {
      return std::ranges::any_of(modules, [&](const std::string& module) { return is_folder(folder / module); });
    });
  });
  return found.empty() ? "python3" : (found[0] / "bin/python").string();
}

// None unless the option host= is given.
std::optional<Host> remote_host(Spec& spec, const std::string& usual_worker) {
  const std::string host = spec.take("host");
  const std::string worker = spec.take("worker");
  const std::string config = spec.take("ssh_config");
  if (host.empty() && (!worker.empty() || !config.empty())) bad_input("the options worker and ssh_config go with host");
  if (host.empty()) return std::nullopt;
  Host remote{{"ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=15"}, host};
  if (!config.empty()) remote.command.append_range(std::vector<std::string>{"-F", config});
  // With a command after it, the shell reports a signal that ends the worker as its own status.
  remote.command.append_range(
      std::vector<std::string>{"--", host, text("{} --stdio; exit", worker.empty() ? usual_worker : worker)});
  return remote;
}

}  // namespace

std::vector<Path> environments() {
  std::vector<Path> all{install_prefix()};
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* active = std::getenv(variable); active != nullptr && *active != 0) all.emplace_back(active);
  }
  return all;
}

Host native_host(Spec& spec) {
  return remote_host(spec, "assay-worker").value_or(Host{{install_prefix() / "lib/assay/assay-worker"}});
}

Host python_host(Spec& spec, const std::vector<std::string>& modules) {
  const std::string given = spec.take("python");
  if (auto remote = remote_host(spec, text("{} -m assay.worker", given.empty() ? "python3" : given))) return *remote;
  return {{python_for(given, modules), install_prefix() / "lib/assay/python/assay_worker.py"}};
}

std::optional<Path> library_under(const Path& root, std::string_view file, const Path& package_folder) {
  std::vector<Path> folders{root, root / package_folder.filename()};
  for (const Path& packages : package_folders(root)) folders.push_back(packages / package_folder);
  for (const char* lib : {"lib", "lib64", "runtime/lib/intel64", "runtime/lib/aarch64"}) folders.push_back(root / lib);
  for (const Path& folder : folders) {
    if (const auto found = entries_starting(folder, file); !found.empty()) return found.back();
  }
  return std::nullopt;
}

std::vector<std::string> libraries_to_try(const Host& host, const std::string& given, std::string_view file,
                                          const Path& package_folder) {
  const bool is_here = host.remote.empty();
  // A bare name that is no file here is left to the loader.
  if (!given.empty() && (!is_here || !is_there(given))) return {given};
  if (!given.empty()) return {std::filesystem::absolute(library_under(given, file, package_folder).value_or(given))};
  for (const Path& environment : is_here ? environments() : std::vector<Path>()) {
    if (const auto library = library_under(environment, file, package_folder)) return {*library};
  }
  return {text("{}.1", file), std::string(file)};
}

}  // namespace assay::engines
