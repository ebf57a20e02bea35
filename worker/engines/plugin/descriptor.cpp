#include "assay/engines/descriptor.h"

#include "assay/base/files.h"
#include "assay/engines/worker_engine.h"

namespace assay::engines::plugin {
namespace {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  const Host host = native_host(spec);
  std::string library = spec.take("lib");
  if (library.empty()) bad_input("the engine plugin needs its library: plugin:lib=libchip.so");
  if (host.remote.empty() && is_there(library)) library = std::filesystem::absolute(library);
  return open_in_worker({spec, host, {library}, "docs/guides/chips.md says how to build a plugin"}, limits);
}

const Register kEngine({
    .name = "plugin",
    .summary = "A chip's runtime or kernels, behind one C header",
    .help = "give it as plugin:lib=libchip.so",
    .open = start,
    .needs_options = true,
    .has_users_library = true,
    .packaging = {.runs_users_code = true},
});

}  // namespace
}  // namespace assay::engines::plugin
