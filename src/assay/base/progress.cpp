#include "assay/base/progress.h"

#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "assay/base/text.h"

namespace assay {
namespace {

std::atomic<int> alive = 0;

void replace_line(const char* line) {
  static const bool kOnTerminal = ::isatty(STDERR_FILENO) != 0;
  if (!kOnTerminal) return;
  std::fputs("\r\x1b[K", stderr);
  std::fputs(line, stderr);
}

}  // namespace

Progress::Progress(std::string activity, int64_t total)
    : is_outermost_(alive++ == 0), activity_(std::move(activity)), total_(total) {
  draw();
}

Progress::~Progress() {
  if (is_outermost_) replace_line("");
  --alive;
}

void Progress::advance() {
  ++done_;
  if (since_drawn_.seconds() > 0.1) draw();
}

void Progress::draw() {
  if (!is_outermost_) return;
  replace_line(printable(total_ > 0 ? text("{}: {} of {}", activity_, done_, total_) : activity_).c_str());
  since_drawn_ = {};
}

}  // namespace assay
