#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Other programs, found on the path. No shell reads their arguments.
namespace assay {

struct Finished {
  bool has_succeeded = false;
  std::string output, complaint;
};

// None if there is no such program.
std::optional<Finished> run_program(std::span<const std::string> command, std::string_view input);

// It is silent, and outlives this process and its Ctrl-C. False if there is no such program.
bool start_program(std::span<const std::string> command);

}  // namespace assay
