#pragma once

#include <cstdint>

namespace assay {

// From best to worst.
enum class Verdict : uint8_t { kOk, kIncomplete, kWrong };

}  // namespace assay
