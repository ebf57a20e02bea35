#pragma once

namespace assay::cli {

// Answers the test library of include/assay/testing.h, which has started this program, until that is gone.
void serve_tests();

}  // namespace assay::cli
