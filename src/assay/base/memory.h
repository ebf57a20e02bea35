#pragma once

#include <memory>

namespace assay {

// The reference frees and allocates large tensors at every node. Handing each back to the system would cost a page
// fault for every 4 kB of the next. A program calls this once, at its start.
void keep_freed_memory();

// In bytes.
size_t machine_memory();

// Fresh memory must be cleared by the system, which costs as much as an operator. So blocks too large for malloc to
// keep are kept here, until one of another size is wanted. Throws if there is no memory.
std::shared_ptr<void> allocate_block(size_t size);

}  // namespace assay
