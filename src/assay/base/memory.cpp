#include "assay/base/memory.h"

#include <malloc.h>

namespace assay {

void keep_freed_memory() {
  constexpr int kLargestThreshold = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kLargestThreshold);
  ::mallopt(M_TRIM_THRESHOLD, 8 * kLargestThreshold);
}

}  // namespace assay
