#pragma once

#include <span>

namespace assay {

// Reads out.size() float32 values from memory of any alignment, with the widest vectors that the CPU has.
void widen_float32(const char* from, std::span<double> out);

}  // namespace assay
