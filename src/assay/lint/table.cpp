#include "assay/lint/table.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "assay/base/error.h"

namespace assay::lint {
namespace {

// The lines are `source TEXT`, `release VERSION OLDEST_OPSET NEWEST_OPSET IR_VERSION`, and `OP VERSION=TYPE,TYPE ...`,
// which gives an operator's types from each release on in which they change.
Table parse(std::string title, std::string_view content) {
  Table table{.title = std::move(title)};
  for (const std::string& line : split(content, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    const auto number = [&](size_t i) { return parse_integer(words.at(i)).value_or(0); };
    if (words[0] == "source") {
      table.source = line.substr(words[0].size() + 1);
    } else if (words[0] == "release") {
      table.releases.push_back({words.at(1), number(2), number(3), number(4)});
    } else {
      for (const std::string& change : words | std::views::drop(1)) {
        const std::vector<std::string> sides = split(change, '=');
        for (Table::Release& release : table.releases | std::views::drop(table.index_for(sides[0]))) {
          release.operators.erase(words[0]);
          if (!change.ends_with('=')) release.operators[words[0]].insert_range(split(sides.at(1), ','));
        }
      }
    }
  }
  return table;
}

}  // namespace

bool Table::Release::takes(const std::string& op, DType dtype) const {
  const auto types = operators.find(op);
  if (types == operators.end()) return false;
  return dtype == DType::kUndefined || types->second.contains("*") || types->second.contains(name_of(dtype));
}

size_t Table::index_for(const std::string& version) const {
  const auto is_older = [&](const Release& release) { return numbers_in(release.version) <= numbers_in(version); };
  return std::max<ptrdiff_t>(std::ranges::count_if(releases, is_older) - 1, 0);
}

const Table& table_of(const std::string& engine) {
  const engines::EngineDescriptor* descriptor = engines::find_descriptor(engine);
  if (descriptor == nullptr || !descriptor->support) {
    const std::vector<std::string> targets =
        engines::engine_names([](const auto& each) { return each.support.has_value(); });
    throw Error(Cause::kBadInput, text("there is no target \"{}\"", engine),
                suggest(engine, targets,
                        text("the targets are {}, as in tensorrt:8.6; `assay verify` tries any other engine",
                             alternatives(targets, " and "))));
  }
  static std::mutex mutex;
  static std::map<std::string, Table> parsed;
  const std::scoped_lock lock(mutex);
  if (!parsed.contains(descriptor->name))
    parsed[descriptor->name] = parse(descriptor->title, descriptor->support->table);
  return parsed.at(descriptor->name);
}

std::optional<std::pair<int64_t, int64_t>> numbers_in(const std::string& version) {
  const std::vector<std::string> parts = split(version + ".0", '.');
  const std::optional<int64_t> major = parse_integer(parts[0]);
  const std::optional<int64_t> minor = parse_integer(parts[1]);
  return major && minor ? std::optional(std::pair(*major, *minor)) : std::nullopt;
}

}  // namespace assay::lint
