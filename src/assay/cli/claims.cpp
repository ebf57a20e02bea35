#include "assay/cli/claims.h"

#include <ranges>

#include "assay/base/call_files.h"
#include "assay/base/files.h"
#include "assay/cli/completion.h"
#include "assay/engines/compiled.h"
#include "assay/io/outputs.h"

namespace assay::cli {
namespace {

std::vector<std::string> values_of(const Argument& argument) {
  if (Path* const* path = std::get_if<Path*>(&argument.target)) return {(*path)->string()};
  if (std::string* const* word = std::get_if<std::string*>(&argument.target)) return {**word};
  if (auto* const* list = std::get_if<std::vector<std::string>*>(&argument.target)) return **list;
  return {};
}

bool names_files(const Argument& argument) {
  return std::holds_alternative<Path*>(argument.target) || flags_of(argument).empty() ||
         argument.placeholder == "PATH" || argument.placeholder == "MODEL";
}

void note_file(const Path& path) {
  note_input(path);
  if (const Path weights = engines::weights_file_of(path); !weights.empty()) note_input(weights);
}

// Any option may name a file: a library, a profile, a token.
void note_engine(const std::string& spec_string) {
  try {
    for (const std::string& value : engines::Spec::parse(spec_string).options | std::views::values) {
      note_file(value);
      for (const std::string& part : split(value, ':')) note_file(part);  // FILE.py:CLASS, or several extensions
    }
  } catch (const Error&) {
    return;  // The command says what is wrong with the spelling, and writes nothing.
  }
}

}  // namespace

void note_inputs(const Command& command) {
  for (const Argument& argument : command.arguments) {
    if (argument.writes != Writes::kNothing) continue;
    for (const std::string& value : values_of(argument)) {
      if (argument.names == "--engine") note_engine(value);
      if (names_files(argument)) note_file(value);
    }
  }
}

void claim_outputs(const Command& command) {
  // Updated files come first, since they are inputs too.
  for (const Writes kind : {Writes::kUpdate, Writes::kReport}) {
    for (const Argument& argument : command.arguments) {
      const Path path = argument.writes == kind ? values_of(argument).at(0) : "";
      if (path.empty()) continue;
      const std::string flag = flags_of(argument).at(0);
      if (kind == Writes::kReport) {
        io::claim_report(path, flag);
      } else {
        require_not_input(path);
        note_output(path, {.flag = flag, .is_update = true});
        note_input(path);
      }
    }
  }
}

bool can_take_error(const Path& json_file) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(json_file, ignored)) return true;
  const Peek peek;
  const Bytes content = Bytes::map(json_file);
  return !is_input(json_file) && (content.size() == 0 || content.view().starts_with("{\n  \"format\": "));
}

}  // namespace assay::cli
