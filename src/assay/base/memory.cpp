#include "assay/base/memory.h"

#include <malloc.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <new>

namespace assay {
namespace {

constexpr size_t kLargestThreshold = 32 << 20;
constexpr size_t kMostSpareBlocks = 4;

class SpareBlocks {
 public:
  void* take(size_t size) {
    const std::scoped_lock lock(mutex_);
    if (const auto spare = blocks_.extract(size)) return spare.mapped().release();
    blocks_.clear();
    return std::malloc(size);
  }

  void give(size_t size, void* block) {
    Block owned(block, std::free);
    const std::scoped_lock lock(mutex_);
    if (blocks_.size() < kMostSpareBlocks) blocks_.emplace(size, std::move(owned));
  }

 private:
  using Block = std::unique_ptr<void, void (*)(void*)>;

  std::mutex mutex_;
  std::multimap<size_t, Block> blocks_;
};

}  // namespace

void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, kLargestThreshold);
  ::mallopt(M_TRIM_THRESHOLD, 8 * kLargestThreshold);
}

std::shared_ptr<void> allocate_block(size_t size) {
  static const auto kSpare = std::make_shared<SpareBlocks>();
  void* block = size < kLargestThreshold ? std::malloc(size) : kSpare->take(size);
  if (block == nullptr) throw std::bad_alloc();
  if (size < kLargestThreshold) return {block, std::free};
  return {block, [size, spare = kSpare](void* freed) { spare->give(size, freed); }};
}

}  // namespace assay
