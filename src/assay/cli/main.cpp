#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/base/memory.h"
#include "assay/base/parallel.h"
#include "assay/base/version.h"
#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"
#include "assay/cli/test_server.h"

namespace assay::cli {
namespace {

std::string as_sign(const std::string& value, bool may_be_zero) {
  const auto number = parse_number(value);
  if (number && (*number > 0 || (may_be_zero && *number == 0))) return {};
  return text("\"{}\" is not a number {} 0", value, may_be_zero ? "from" : "above");
}

void add_argument(CLI::App& app, Argument argument) {
  const bool is_required = !argument.names.starts_with('-') && !argument.names.ends_with('?');
  std::erase(argument.names, '?');
  const auto add = [&]<class T>(T* target) {
    CLI::Option* option = nullptr;
    if constexpr (std::is_same_v<T, bool>) {
      option = app.add_flag(argument.names, *target, argument.help);
    } else if constexpr (std::is_same_v<T, std::optional<double>>) {
      option =
          app.add_option_function<double>(argument.names, [target](double value) { *target = value; }, argument.help);
      option->check([](const std::string& value) { return as_sign(value, true); });
    } else if constexpr (std::is_same_v<T, Path>) {
      option = app.add_option_function<std::string>(
          argument.names, [target](const std::string& value) { *target = value; }, argument.help);
      option->default_str(target->string());
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // CLI11's own lists would split a value in brackets, and swallow the arguments after it.
      option = app.add_option_function<std::string>(argument.names, [](const std::string&) {}, argument.help);
      option->take_all()->default_str(join(*target, " "));
      if (!argument.names.starts_with('-')) option->expected(1, -1);
      option->each([target, is_first = true](const std::string& value) mutable {
        if (std::exchange(is_first, false)) target->clear();
        target->push_back(value);
      });
    } else {
      option = app.add_option(argument.names, *target, argument.help)->capture_default_str();
      if constexpr (std::is_arithmetic_v<T>) {
        option->check([](const std::string& value) { return as_sign(value, std::is_integral_v<T>); });
      }
    }
    option->type_name(argument.placeholder)->required(is_required);
  };
  std::visit(add, argument.target);
}

ExitStatus parse_and_run(int argc, char** argv, Output& output) {
  if (argc == 2 && argv[1] == std::string_view("--serve-tests")) {
    serve_tests();
    return kAllWell;
  }
  CLI::App app("assay checks that an inference engine computes an ONNX model correctly.", "assay");
  app.set_version_flag("--version", text("assay {}", version()));
  app.require_subcommand(0, 1);
  const std::vector commands{verify_command(),       inspect_command(),      lint_command(),     view_command(),
                             diff_command(),         compare_command(),      run_command(),      conform_command(),
                             optimize_command(),     convert_command(),      quantize_command(), bench_command(),
                             advise_command(),       serve_command(),        package_command(),  engines_command(),
                             check_export_command(), conform_share_command()};
  uint64_t threads = 0;
  for (const Command& command : commands) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    for (const Argument& argument : command.arguments) add_argument(sub, argument);
    if (!std::ranges::contains(command.arguments, "--threads", &Argument::names))
      add_argument(sub, {"--threads", "N", "Threads for assay's own work; 0 for every core", &threads});
    sub.add_flag("--json", "Print one JSON object in place of text");
    add_argument(sub, {"--json-file", "PATH", "Also write that object to a file", &output.json_file});
    if (command.is_hidden) sub.group("");
    sub.footer("Examples:\n  " + join(split(command.examples, '\n'), "\n  "));
    sub.get_formatter()->enable_footer_formatting(false);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error) == 0 ? kAllWell : kBadCall;
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    throw Error(Cause::kBadInput, error.what(), text("see `assay {}--help`", command));
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kBadCall;
  }
  set_thread_count(static_cast<int>(std::min<uint64_t>(threads, INT16_MAX)));
  if (!output.json_file.empty()) require_writable(output.json_file);
  return std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name)->run(output);
}

ExitStatus fail(const Error& error, const Output& output) {
  Terminal(stderr).print(error);
  try {
    output.show(to_json(error), [] {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that the file cannot be written has just been said
  }
  return error.cause() == Cause::kBadInput || error.cause() == Cause::kInvalidModel ? kBadCall : kUnfinished;
}

ExitStatus run(int argc, char** argv) {
  Output output{.as_json = std::ranges::contains(std::span(argv, argc), std::string_view("--json"))};
  try {
    const ExitStatus status = parse_and_run(argc, argv, output);
    if (std::fflush(stdout) == 0) return status;
    return fail({Cause::kUnavailable, text("cannot write to standard output: {}", last_system_error())}, {});
  } catch (const Error& error) {
    return fail(error, output);
  } catch (const std::bad_alloc&) {
    return fail({Cause::kUnavailable, "out of memory", "use smaller inputs, or a lower --tap-budget"}, output);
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
