#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace assay {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A status line on standard error while this object lives. Work within it shows nothing. Where standard error is no
// terminal, the line is logged every ten seconds instead.
class Progress {
 public:
  explicit Progress(std::string activity, int64_t total = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance();

 private:
  void draw();

  bool is_outermost_;
  std::string activity_;
  int64_t total_;
  int64_t done_ = 0;
  Stopwatch since_drawn_;
};

// The steps of a whole command. While it lives, each status line starts with "step 2 of 5".
class Steps {
 public:
  explicit Steps(int total) : total_(total) { next(); }
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps();

  void next();

 private:
  int total_;
  int current_ = 0;
};

}  // namespace assay
