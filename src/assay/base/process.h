#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

// Other programs, found on the path. No shell reads their arguments.
namespace assay {

struct Finished {
  bool has_succeeded = false;
  std::string output, complaint;
};

// The program's descriptor i is a copy of `descriptors[i]`. None, with errno set, if it cannot be started. Each of
// `variables` is NAME=VALUE, and takes the place of this process's own.
std::optional<pid_t> spawn(std::span<const std::string> command, const std::vector<int>& descriptors,
                           bool has_own_session = false, std::vector<std::string> variables = {});

// None if there is no such program. It has `more` as its descriptors from 3 on, and a stop kills it.
std::optional<Finished> run_program(std::span<const std::string> command, std::string_view input,
                                    const std::vector<int>& more = {}, const std::stop_token& stop = {});

// It is silent, and outlives this process and its Ctrl-C. False if there is no such program.
bool start_program(std::span<const std::string> command);

}  // namespace assay
