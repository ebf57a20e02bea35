// For GoogleTest: EXPECT_THAT(sample, assay::IsRight());
#pragma once

#include <gmock/gmock.h>

#include "testing.hpp"

namespace assay {  // NOLINT(modernize-concat-nested-namespaces): C++17 cannot nest an inline one
inline namespace v1 {

MATCHER(IsRight, negation ? "are wrong" : "are right") {  // NOLINT: the macro's own code
  const Verdict verdict = arg.judge();
  *result_listener << "\n" << verdict.text;
  return verdict.is_right;
}

}  // namespace v1
}  // namespace assay
