#include "worker/timing.h"

#include <chrono>
#include <fstream>
#include <sstream>
#include <thread>

namespace assay::worker {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t kQuietSpell = 5'000'000;
constexpr int kMostSpells = 100;

// An engine's threads spin for a while after a run, which would slow the engine that is timed next.
void wait_for_quiet() {
  for (int spell = 0; spell < kMostSpells; ++spell) {
    const int64_t before = cpu_nanoseconds();
    std::this_thread::sleep_for(nanoseconds(kQuietSpell));
    if (cpu_nanoseconds() - before < kQuietSpell / 10) return;
  }
}

}  // namespace

std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

void time_model(LoadedModel& model, const wire::Message& request, wire::Message& reply) {
  time_runners(model.runners(request, std::stoul(request.get("streams"))), request, reply);
  reply.add("status", content_of("/proc/self/status"));
  if (!request.all("settle").empty()) wait_for_quiet();
}

void read_system(const wire::Message& request, wire::Message& reply) {
  for (const std::string_view path : request.all("file"))
    reply.add("content",
              starts_with(path, "/proc/") || starts_with(path, "/sys/") ? content_of(std::string(path)) : "");
}

}  // namespace assay::worker
