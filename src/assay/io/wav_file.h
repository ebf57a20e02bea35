#pragma once

#include <vector>

#include "assay/base/bytes.h"

namespace assay::io {

// One channel, from -1 to 1.
struct Sound {
  int64_t rate = 0;  // samples a second
  std::vector<double> samples;
};

// A WAV file of integers or floats. Several channels are averaged.
Sound decode_wav(const Bytes& content);

}  // namespace assay::io
