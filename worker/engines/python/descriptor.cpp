#include "assay/engines/descriptor.h"

#include "assay/engines/worker_engine.h"

namespace assay::engines::python {
namespace {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits) {
  if (!spec.options.contains("class")) bad_input("the engine python needs its class: python:class=my_chip.py:MyChip");
  const Host host = python_host(spec, {});
  return open_in_worker({spec, host, {}, "name a Python that has what the class needs with python:python=PATH"},
                        limits);
}

const Register kEngine({
    .name = "python",
    .summary = "A Python class",
    .help = "give it as python:class=my_chip.py:MyChip",
    .open = start,
    .needs_options = true,
    .packages = {.others = {"numpy", "onnx"}},
    .packaging = {.runs_users_code = true},
});

}  // namespace
}  // namespace assay::engines::python
