#pragma once

#include "assay/base/bytes.h"

namespace assay {

// Takes the pages of a large part of a mapped file out of the process's memory. The bytes stay valid, and come back
// from the file when they are next read. Other bytes are left as they are.
void release_pages(const Bytes& bytes);

}  // namespace assay
