#include "assay/engines/python_engine.h"

#include "assay/engines/worker_engine.h"

namespace assay::engines {
namespace {

Hosted hosted_in_python(Spec spec, const PipPackages& packages) {
  const Host host = python_host(spec, packages.modules);
  std::vector<std::string> names = packages.own;
  names.append_range(packages.others);
  const std::string help =
      packages.needs_own_environment
          ? text(
                "make an environment for it with `python3 -m venv {1}-env && {1}-env/bin/pip install {0}`, and give "
                "{1}:python={1}-env",
                join(names, " "), spec.name)
          : text("pip install {} beside assay, or name a Python that has it with {}:python=PATH", join(names, " "),
                 spec.name);
  return {.spec = std::move(spec), .host = host, .install_help = help};
}

}  // namespace

std::unique_ptr<Engine> open_in_python(Spec spec, const TimeLimits& limits) {
  const PipPackages& packages = descriptor_of(spec.name).packages;
  return open_in_worker(hosted_in_python(std::move(spec), packages), limits);
}

std::unique_ptr<Engine> open_python_converter(Spec spec, const TimeLimits& limits, const std::string& target,
                                              const PipPackages& packages) {
  Hosted hosted = hosted_in_python(std::move(spec), packages);
  hosted.converts_to = target;
  return open_in_worker(std::move(hosted), limits);
}

}  // namespace assay::engines
