#include "assay/base/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <future>
#include <optional>

namespace assay {
namespace {

#ifdef __SANITIZE_THREAD__
// The sanitizer cannot see how oneTBB's library orders its tasks, so it gets plain threads.
void for_each_index(int64_t count, const std::function<void(int64_t)>& body) {
  const auto from = [&](int64_t first) {
    for (int64_t index = first; index < count; index += 2) body(index);
  };
  std::future<void> odd = std::async(std::launch::async, from, 1);
  from(0);
  odd.get();
}
#else
void for_each_index(int64_t count, const auto& body) { tbb::parallel_for(int64_t{0}, count, body); }
#endif

}  // namespace

void set_thread_count(int threads) {
  static std::optional<tbb::global_control> limit;
  limit.reset();
  if (threads > 0) limit.emplace(tbb::global_control::max_allowed_parallelism, threads);
}

void parallel_for(int64_t count, int64_t block, const std::function<void(int64_t, int64_t)>& body) {
  if (count <= 0) return;
  block = std::max<int64_t>(block, 1);
  if (count <= block) {
    body(0, count);
    return;
  }
  for_each_index(ceil_div(count, block),
                 [&](int64_t index) { body(index * block, std::min(count, (index + 1) * block)); });
}

}  // namespace assay
