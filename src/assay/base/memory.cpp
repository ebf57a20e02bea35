#include "assay/base/memory.h"

#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <new>

namespace assay {
namespace {

constexpr size_t kLargestThreshold = 32 << 20;
constexpr size_t kMostSpareBlocks = 12;

// Fresh memory costs more than most operators do, so a few large blocks are kept for the next tensors.
class SpareBlocks {
 public:
  // `size` becomes that of the block. If none fits, one is freed in its place.
  void* take(size_t& size) {
    const std::scoped_lock lock(mutex_);
    if (blocks_.empty()) return std::malloc(size);
    auto spare = blocks_.lower_bound(size);
    if (spare == blocks_.end()) --spare;
    const auto entry = blocks_.extract(spare);
    if (entry.key() < size || entry.key() / 2 > size) return std::malloc(size);
    size = entry.key();
    return entry.mapped().release();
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

size_t machine_memory() { return static_cast<size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)); }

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
