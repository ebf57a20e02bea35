#pragma once

#include "assay/engines/descriptor.h"
#include "assay/engines/hosting.h"

// ONNX Runtime's plugin providers, each of which is a library in a wheel of its own.
namespace assay::engines::ort {

struct PluginProvider {
  std::string_view name;        // as assay's docs write it in provider=
  std::string_view registered;  // as ONNX Runtime calls it, without "ExecutionProvider"
  std::string_view wheel;       // for pip
  std::string_view folder;      // the wheel's Python package
  std::string_view library;
  std::string_view summary;
  std::string_view needs;  // besides the wheel
};

// Null if no known plugin has that name.
const PluginProvider* plugin_named(const std::string& provider);

// Null if no known plugin's library has that file's name.
const PluginProvider* plugin_in(const Path& library);

// The plugin's library, in `environment` if that is given and has it, and else in the usual ones.
std::optional<Path> installed_library(const PluginProvider& plugin, const std::string& environment);

// What the worker must load before the plugin, since the system's loader would not find it. This may also give the
// host variables that lead to a driver.
std::vector<std::string> libraries_before(const PluginProvider& plugin, const Path& library,
                                          const std::string& environment, Host& host);

std::string how_to_get(const PluginProvider& plugin);

// The plugins, as `assay engines` lists them.
std::vector<Addition> plugin_additions();

}  // namespace assay::engines::ort
