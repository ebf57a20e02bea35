#pragma once

namespace assay {

// The reference frees and allocates large tensors at every node. Handing each back to the system would cost a page
// fault for every 4 kB of the next. A program calls this once, at its start.
void keep_freed_memory();

}  // namespace assay
