#pragma once

#include <string>
#include <vector>

#include "assay/engines/engine.h"

// Where an engine is found, and how its worker is started.
namespace assay::engines {

struct Host {
  std::vector<std::string> command;
  std::string remote;                  // the machine that ssh reaches, if it is not this one
  std::vector<std::string> variables;  // NAME=VALUE, for a worker on this machine
};

// The Python environment that assay is installed in, and then the active ones.
std::vector<Path> environments();

// These take the options that concern the host from `spec`.
Host native_host(Spec& spec);
// By default, the first Python that has one of the modules, if any is named.
Host python_host(Spec& spec, const std::vector<std::string>& modules);

// What the worker is to try. `given` is the option lib=, `file` starts the library's name, and `package_folder` is its
// place in a Python environment.
std::vector<std::string> libraries_to_try(const Host& host, const std::string& given, std::string_view file,
                                          const Path& package_folder);

// The library in a folder, a Python package, an environment or an unpacked release.
std::optional<Path> library_under(const Path& root, std::string_view file, const Path& package_folder);

}  // namespace assay::engines
