// A graph is millions of small objects. malloc scatters them, and reads their neighbours to free one, so that each
// costs twice as much once they outgrow the caches. mimalloc takes those, and malloc keeps the large blocks. Its
// own mimalloc-new-delete.h would take those too, and then runs that fit under `ulimit -v` would no longer fit.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <mimalloc.h>

#include <cstdlib>
#include <new>

namespace {

// In KiB. Its own choice, a GiB at a time, would count against `ulimit -v`.
constexpr long kReservedAtOnce = 32 << 10;

void* allocate_small(size_t size) {
  // Libraries allocate before this program's own constructors run.
  [[maybe_unused]] static const bool kIsSet = (mi_option_set(mi_option_arena_reserve, kReservedAtOnce), true);
  return mi_malloc_small(size);
}

}  // namespace

// The forms for arrays, and those that do not throw, call these.
void* operator new(size_t size) {
  void* block = size <= MI_SMALL_SIZE_MAX ? allocate_small(size) : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { (mi_is_in_heap_region(block) ? mi_free : std::free)(block); }
void operator delete(void* block, size_t /*size*/) noexcept { operator delete(block); }

#endif
