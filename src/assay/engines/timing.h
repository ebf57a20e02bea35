#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace assay::wire {
class Message;
}

// Timing loops run inside the worker. All times are in seconds.
namespace assay::engines {

struct Pace {
  int64_t streams = 1;   // 0 leaves it to the engine
  double lead = 0;       // of runs that do not count
  double span = 0;       // in which runs begin; each stream has at least one
  bool counts = false;   // whether this is no warm-up
  bool settles = false;  // whether the worker lets its threads come to rest before it answers

  // When each request is due, which may be in the past. Without them, each run follows the last.
  std::optional<std::vector<double>> due;

  void add_to(wire::Message& request) const;
};

struct Timing {
  std::vector<double> latencies;     // from when a run was due
  std::vector<double> first_tokens;  // of a decoder, the time of each prefill
  double span = 0, cpu = 0;
  int64_t streams = 1;

  // Of the session and the worker so far.
  double load = 0;
  double peak_bytes = 0;

  static Timing in(const wire::Message& reply);
};

double seconds_in(const wire::Message& reply, const std::string& key);

}  // namespace assay::engines
