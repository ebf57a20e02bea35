#include "assay/base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

namespace assay {

void release_pages(const Bytes& bytes) {
  constexpr size_t kLeastBytes = 4 << 20;
  if (bytes.file() == nullptr || bytes.size() < kLeastBytes) return;
  const size_t lead = bytes.file_offset() % static_cast<size_t>(::getpagesize());
  ::madvise(const_cast<char*>(bytes.view().data() - lead), lead + bytes.size(), MADV_DONTNEED);
}

}  // namespace assay
