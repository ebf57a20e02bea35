#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

enum class Severity : uint8_t { kNote, kWarning, kError };

std::string_view name_of(Severity severity);

// One thing that a command has to tell. docs/findings.md describes each rule.
struct Finding {
  std::string rule;
  Severity severity = Severity::kError;
  std::vector<std::string> nodes;
  std::string message;
  std::vector<std::string> details;  // the evidence, a line each
  std::string help;
  std::string reproducer;  // a folder, for wrong results
};

bool has_errors(std::span<const Finding> findings);

// Keeps the first of findings that say the same, as those of several samples may.
void remove_repeats(std::vector<Finding>& findings);

}  // namespace assay
