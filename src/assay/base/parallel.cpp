#include "assay/base/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <optional>

namespace assay {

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
  tbb::parallel_for(int64_t{0}, ceil_div(count, block),
                    [&](int64_t index) { body(index * block, std::min(count, (index + 1) * block)); });
}

}  // namespace assay
