#pragma once

#include "assay/io/config.h"
#include "assay/tensor/precision.h"

// A profile as TOML. docs/reference/devices.md has the keys.
namespace assay::engines {

inline constexpr int64_t kProfileFormat = 1;

// Throws for a key that is unknown, unless the caller has read it.
Profile read_profile(io::Config& config, const std::string& usual_name);

std::string in_toml(const Profile& profile);

// The words of a profile file for these.
std::string_view rounding_word(const FloatFormat& format);
std::string_view requantizer_word(const Profile& profile);

// A requantiser that keeps so many bits below the step may miss the nearest step by half of the last of them.
double slack_of_guard_bits(int64_t bits);
int64_t guard_bits_of(const Profile& profile);

inline constexpr int64_t kUsualGuardBits = 6;
inline constexpr int64_t kFewestGuardBits = 2;

}  // namespace assay::engines
