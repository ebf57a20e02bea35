#include "assay/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "assay/base/version.h"
#include "assay/cli/completion.h"

namespace assay::cli {
namespace {

std::string as_sign(const std::string& value, bool may_be_zero) {
  const auto number = parse_number(value);
  if (number && (*number > 0 || (may_be_zero && *number == 0))) return {};
  return text("\"{}\" is not a number {} 0", value, may_be_zero ? "from" : "above");
}

// CLI11 would read a number with a leading zero as octal.
std::string in_decimal(const std::string& value) {
  const std::optional<uint64_t> number = parse_unsigned(value);
  return number ? std::to_string(*number) : value;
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
      if constexpr (std::is_integral_v<T>) option->transform(in_decimal);
      if constexpr (std::is_arithmetic_v<T>) {
        option->check([](const std::string& value) { return as_sign(value, std::is_integral_v<T>); });
      }
    }
    option->type_name(argument.placeholder)->required(is_required);
  };
  std::visit(add, argument.target);
}

// A slip comes before what the parser makes of it: a missing argument, or a value that is left over.
void reject_slips(std::span<const Command> commands, std::span<const std::string> words) {
  if (words.empty() || words[0].starts_with('-')) return;
  std::vector<std::string> known;
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  if (command == commands.end()) {
    for (const Command& each : commands) {
      if (!each.is_hidden) known.push_back(each.name);
    }
    throw Error(Cause::kBadInput, text("there is no command \"{}\"", words[0]),
                words[0].contains('.') ? text("a command comes first, as in `assay verify {}`", words[0])
                                       : suggest(words[0], known, "see `assay --help`"));
  }
  known = {"-h", "--help"};
  for (const Argument& argument : command->arguments) known.append_range(flags_of(argument));
  for (size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    if (value_flag(*command, words[i]) != nullptr) {
      ++i;
    } else if (flag.starts_with("--") ? !std::ranges::contains(known, flag)
                                      : std::ranges::contains(known, "-" + flag) && flag.starts_with('-')) {
      throw Error(Cause::kBadInput, text("{} has no flag {}", command->name, flag),
                  suggest(flag, known, text("see `assay {} --help`", command->name)));
    }
  }
}

}  // namespace

const Command* parse_arguments(std::span<const Command> commands, int argc, char** argv) {
  CLI::App app("assay checks that an inference engine computes an ONNX model correctly.", "assay");
  app.set_version_flag("--version", text("assay {}", version()));
  app.require_subcommand(0, 1);
  const auto add_examples = [](CLI::App& to, const std::string& examples) {
    to.footer("Examples:\n  " + join(split(examples, '\n'), "\n  "));
    to.get_formatter()->enable_footer_formatting(false);
  };
  add_examples(app, "assay verify model.onnx\nassay verify --help");
  for (const Command& command : commands) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    for (const Argument& argument : command.arguments) add_argument(sub, argument);
    if (command.is_hidden) sub.group("");
    add_examples(sub, command.examples);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0 && app.exit(error) == 0) return nullptr;
    reject_slips(commands, std::vector<std::string>(argv + 1, argv + argc));
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    throw Error(Cause::kBadInput, error.what(), text("see `assay {}--help`", command));
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    bad_input("no command was given");
  }
  return &*std::ranges::find(commands, app.get_subcommands()[0]->get_name(), &Command::name);
}

}  // namespace assay::cli
