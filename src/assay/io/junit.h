#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace assay::io {

// Its strings may hold any bytes.
struct JunitCase {
  enum class Result : uint8_t { kPassed, kSkipped, kFailure, kError };

  std::string classname, name;
  Result result = Result::kPassed;
  std::string type;     // of a failure
  std::string message;  // of a case that did not pass
  std::vector<std::string> lines;
};

struct JunitSuite {
  std::string name;
  double seconds = 0;
  std::vector<JunitCase> cases;
};

std::string junit_xml(const std::string& title, std::span<const JunitSuite> suites);

}  // namespace assay::io
