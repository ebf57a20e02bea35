#include "assay/cli/completion.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "assay/cli/json.h"
#include "assay/engines/catalogue.h"
#include "assay/lint/rule.h"
#include "assay/rewrite/rule.h"

namespace assay::cli {
namespace {

// Bash's own words break at colons and equals signs, so the line is split anew.
constexpr auto kBash = R"sh(_assay() {
  local words line=${COMP_LINE:0:COMP_POINT}
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null | cut -f1)
}
complete -o default -F _assay assay
)sh";

constexpr auto kZsh = R"sh(#compdef assay
_assay() {
  local -a found
  found=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=(${found//$'\t'/:})
  if (( $#found )); then _describe assay found; else _files; fi
}
if [[ $funcstack[1] == _assay ]]; then _assay; else compdef _assay assay; fi
)sh";

constexpr auto kFish = R"sh(function __assay_complete
  set -l words (commandline -opc)
  set -l last (commandline -ct)
  set -l found ($words[1] --complete $words[2..] "$last" 2>/dev/null)
  if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$last"; end
end
complete -c assay -f -a '(__assay_complete)'
)sh";

std::vector<std::string> choices_of(const Argument& argument) {
  if (argument.placeholder.contains('|')) return split(argument.placeholder, '|');
  if (argument.names == "--engine") return engines::engine_names();
  if (argument.placeholder == "ENGINE")
    return engines::engine_names([](const auto& engine) { return engine.support.has_value(); });
  std::vector<std::string> values;
  if (argument.placeholder.starts_with("RULE")) {
    for (const Rule rule : lint::own_rules()) values.emplace_back(name_of(rule));
  } else if (argument.placeholder == "PASSES") {
    for (const rewrite::Pass& rule : rewrite::all_passes()) values.emplace_back(rule.name);
  }
  return values;
}

// The flag's argument if the word before the last one takes a value, and else the first positional one.
const Argument* argument_due(const Command& command, std::span<const std::string> words) {
  if (const Argument* flagged = value_flag(command, words[words.size() - 2])) return flagged;
  const bool is_first = words.size() == 2 && flags_of(command.arguments.front()).empty();
  return is_first ? &command.arguments.front() : nullptr;
}

}  // namespace

std::vector<std::string> flags_of(const Argument& argument) {
  return argument.names.starts_with('-') ? split(argument.names, ',') : std::vector<std::string>();
}

const Argument* value_flag(const Command& command, const std::string& word) {
  const auto found = std::ranges::find_if(command.arguments, [&](const Argument& each) {
    return std::ranges::contains(flags_of(each), word) && !std::holds_alternative<bool*>(each.target);
  });
  return found != command.arguments.end() ? &*found : nullptr;
}

std::string completions(std::span<const Command> commands, std::span<const std::string> words) {
  if (words.empty()) return {};
  std::string lines;
  const auto offer = [&](const std::string& word, const std::string& description) {
    if (word.starts_with(words.back()))
      lines += description.empty() ? word + "\n" : text("{}\t{}\n", word, description);
  };
  if (words.size() == 1) {
    for (const Command& command : commands) {
      if (!command.is_hidden) offer(command.name, command.summary);
    }
  }
  if (words.back().starts_with('-')) offer("--help", "Show the flags, and examples");
  const auto command = std::ranges::find(commands, words.front(), &Command::name);
  if (words.size() == 1 || command == commands.end()) return lines;
  if (words.back().starts_with('-')) {
    for (const Argument& argument : command->arguments) {
      for (const std::string& flag : flags_of(argument)) offer(flag, argument.help);
    }
  } else if (const Argument* argument = argument_due(*command, words)) {
    for (const std::string& value : choices_of(*argument)) offer(value, "");
  }
  return lines;
}

Command completion_command() {
  const auto shell = std::make_shared<std::string>();
  return {
      .name = "completion",
      .summary = "Print the script that makes a shell complete commands, flags and names",
      .examples =
          "eval \"$(assay completion bash)\"    # in ~/.bashrc\n"
          "eval \"$(assay completion zsh)\"     # in ~/.zshrc, after compinit\n"
          "assay completion fish > ~/.config/fish/completions/assay.fish",
      .arguments = {{"shell", "bash|zsh|fish", "", shell.get()}},
      .run =
          [shell](const Output& output) {
            const char* script =
                std::array{kBash, kZsh, kFish}.at(choice_among("the shell", *shell, {"bash", "zsh", "fish"}));
            output.show({{"script", script}}, [&] { std::fputs(script, stdout); });
            return kAllWell;
          },
  };
}

}  // namespace assay::cli
