// GCC reports coverage by a call in each block, which libFuzzer no longer takes. It does read counters in this section.
#include <array>
#include <cstdint>

namespace {

[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] std::array<uint8_t, 1 << 18> counters;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler calls these
extern "C" [[gnu::no_sanitize("address", "undefined")]] void __wrap___sanitizer_cov_trace_pc() {
  auto* first = reinterpret_cast<uint8_t*>(&counters);
  const auto place = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - reinterpret_cast<uintptr_t>(first);
  ++first[(place * 0x9e3779b97f4a7c15) >> 46];
}

extern "C" void __sanitizer_cov_trace_cmpf(float /*a*/, float /*b*/) {}
extern "C" void __sanitizer_cov_trace_cmpd(double /*a*/, double /*b*/) {}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
