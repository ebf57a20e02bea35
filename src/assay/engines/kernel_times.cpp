#include "assay/engines/kernel_times.h"

#include "assay/base/text.h"
#include "worker/message.h"

namespace assay::engines {

std::vector<Kernel> kernels_in(const wire::Message& reply) {
  std::vector<Kernel> kernels;
  for (const auto& [key, value] : reply.fields()) {
    if (key == "kernel") kernels.push_back({.name = std::string(value)});
    if (kernels.empty()) continue;
    if (key == "op") kernels.back().op = value;
    if (key == "form") kernels.back().form = value;
    if (key == "microseconds") kernels.back().seconds = parse_number(value).value_or(0) / 1e6;
    if (key == "fused") kernels.back().fused.emplace_back(value);
  }
  return kernels;
}

}  // namespace assay::engines
