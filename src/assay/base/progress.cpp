#include "assay/base/progress.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>

#include "assay/base/text.h"

namespace assay {
namespace {

constexpr double kLogSeconds = 10;

std::atomic<int> alive = 0;
std::mutex status_mutex;
std::string step;

// An empty line clears the status.
void show(const std::string& line) {
  static const bool kOnTerminal = ::isatty(STDERR_FILENO) != 0;
  static Stopwatch since_logged;
  const std::scoped_lock lock(status_mutex);
  if (kOnTerminal) {
    std::fputs(("\r\x1b[K" + (line.empty() ? "" : step + line)).c_str(), stderr);
  } else if (!line.empty() && since_logged.seconds() > kLogSeconds) {
    std::fputs(text("progress: {}{}\n", step, line).c_str(), stderr);
    since_logged = {};
  }
}

void set_step(std::string prefix) {
  const std::scoped_lock lock(status_mutex);
  step = std::move(prefix);
}

}  // namespace

void Steps::next() { set_step(text("step {} of {}, ", ++current_, total_)); }

Steps::~Steps() { set_step({}); }

Progress::Progress(std::string activity, int64_t total)
    : is_outermost_(alive++ == 0), activity_(std::move(activity)), total_(total) {
  draw();
}

// NOLINTNEXTLINE(bugprone-exception-escape): an empty line is not formatted
Progress::~Progress() {
  if (is_outermost_) show("");
  --alive;
}

void Progress::advance() {
  ++done_;
  if (since_drawn_.seconds() > 0.1) draw();
}

void Progress::draw() {
  if (!is_outermost_) return;
  show(printable(total_ > 0 ? text("{}: {} of {}", activity_, done_, total_) : activity_));
  since_drawn_ = {};
}

}  // namespace assay
