#pragma once

#include <cstdint>
#include <functional>

namespace assay {

// Limits the one thread pool. 0 means every core that the process may use.
void set_thread_count(int threads);

// Calls body(begin, end) for each block of `block` indices in [0, count). The blocks are the same for any number
// of threads, so results are too.
void parallel_for(int64_t count, int64_t block, const std::function<void(int64_t, int64_t)>& body);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace assay
