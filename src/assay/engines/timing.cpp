#include "assay/engines/timing.h"

#include <cmath>

#include "assay/base/text.h"
#include "worker/message.h"

namespace assay::engines {
namespace {

constexpr double kNano = 1e9;

}  // namespace

double seconds_in(const wire::Message& reply, const std::string& key) {
  return parse_number(reply.get(key)).value_or(0) / kNano;
}

void Pace::add_to(wire::Message& request) const {
  request.add("streams", std::to_string(streams));
  request.add("lead", std::to_string(std::llround(lead * kNano)))
      .add("span", std::to_string(std::llround(span * kNano)));
  if (settles) request.add("settle", "");
  if (!due) return;
  std::string packed;
  for (const double moment : *due) wire::append_number(packed, std::llround(moment * kNano));
  request.add("due", std::move(packed));
}

Timing Timing::in(const wire::Message& reply) {
  Timing timing{.span = seconds_in(reply, "span"),
                .cpu = seconds_in(reply, "cpu"),
                .streams = parse_integer(reply.get("streams")).value_or(1)};
  for (std::string_view rest = reply.all("runs").at(0); !rest.empty();) {
    const uint64_t begin = wire::take_number(rest);
    timing.latencies.push_back(static_cast<double>(wire::take_number(rest) - begin) / kNano);
  }
  for (const std::string& line : split(reply.get("status"), '\n')) {
    if (line.starts_with("VmHWM:"))
      timing.peak_bytes = 1024 * parse_number(trim(line.substr(6, line.size() - 8))).value_or(0);
  }
  return timing;
}

}  // namespace assay::engines
