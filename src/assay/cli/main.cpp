#include <algorithm>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/base/memory.h"
#include "assay/base/parallel.h"
#include "assay/cli/arguments.h"
#include "assay/cli/claims.h"
#include "assay/cli/completion.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/cli/test_server.h"

namespace assay::cli {
namespace {

ExitStatus parse_and_run(int argc, char** argv, Output& output) {
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (words == std::vector<std::string>{"--serve-tests"}) {
    serve_tests();
    return kAllWell;
  }
  CommonOptions common;
  const std::vector<Command> commands = all_commands(common);
  if (!words.empty() && words[0] == "--complete") {
    std::fputs(completions(commands, std::span(words).subspan(1)).c_str(), stdout);
    return kAllWell;
  }
  const Command* command = nullptr;
  try {
    command = parse_arguments(commands, argc, argv);
  } catch (const Error&) {
    output.json_file = common.json_file;
    std::ranges::for_each(commands, note_inputs);  // so that the error's JSON replaces none of them
    throw;
  }
  if (command == nullptr) return kAllWell;
  output.json_file = common.json_file;
  set_thread_count(static_cast<int>(std::min<uint64_t>(common.threads, INT16_MAX)));
  note_inputs(*command);
  claim_outputs(*command);
  return command->run(output);
}

ExitStatus fail(const Error& error, Output output) {
  Terminal(stderr).print(error);
  try {
    if (!can_take_error(output.json_file)) output.json_file.clear();
    output.show(error_report(error).json(), [] {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that the file cannot be written has just been said
  }
  return error.cause() == Cause::kBadInput || error.cause() == Cause::kInvalidModel ? kBadCall : kUnfinished;
}

ExitStatus run(int argc, char** argv) {
  // This does not wait for the parser, so that a bad call is answered in JSON too.
  Output output{.as_json = std::ranges::contains(std::span(argv, argc), std::string_view("--json"))};
  try {
    const ExitStatus status = parse_and_run(argc, argv, output);
    if (std::fflush(stdout) == 0) return status;
    return fail({Cause::kUnavailable, text("cannot write to standard output: {}", last_system_error())}, {});
  } catch (const Error& error) {
    return fail(error, output);
  } catch (const std::bad_alloc&) {
    return fail({Cause::kUnavailable, "out of memory", "use smaller inputs, or a lower --tap-budget"}, output);
  } catch (const std::system_error& error) {
    return fail({Cause::kUnavailable, error.what()}, output);
  } catch (const std::exception& error) {
    return fail(
        {Cause::kUnsupported, text("internal error: {}", error.what()), "this is a bug in assay; please report it"},
        output);
  }
}

}  // namespace
}  // namespace assay::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only reporting an error can throw
  std::signal(SIGXFSZ, SIG_IGN);   // A file that grows past its limit is then an ordinary error.
  std::signal(SIGCHLD, SIG_DFL);   // Workers must leave a status, whatever our parent chose.
  assay::keep_freed_memory();
  return assay::cli::run(argc, argv);
}
