#include "assay/io/config.h"

#include <re2/re2.h>

#include <cmath>
#include <map>
#include <toml.hpp>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/unicode.h"

namespace assay::io {
namespace {

// Keys are sorted, so that a file always gives the same complaint.
struct TomlTypes : toml::type_config {
  using comment_type = toml::discard_comments;
  template <class Key, class Value>
  using table_type = std::map<Key, Value>;
};

using Toml = toml::basic_value<TomlTypes>;

constexpr size_t kLargestFile = 64 << 20;
constexpr int kMostLevels = 256;
constexpr int kMostKeyParts = 200;

// The parser has no limit of its own, and goes one call deeper for each bracket and each part of a dotted key.
void require_shallow_toml(std::string source, const Path& path) {
  static const RE2 kStringOrComment(
      R"re((?s)"""(?:\\.|[^\\])*?(?:"{3,5}|$)|'''.*?(?:'{3,5}|$)|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|#[^\n]*)re",
      RE2::Latin1);
  RE2::GlobalReplace(&source, kStringOrComment, "");
  int dots = 0;
  int levels = 0;
  for (const char c : source) {
    dots = c == '\n' || c == ',' ? 0 : dots + static_cast<int>(c == '.');
    if (c == '[' || c == '{') ++levels;
    if (c == ']' || c == '}') levels = std::max(levels - 1, 0);
    if (dots > kMostKeyParts) bad_input("{}: a key has more than {} parts", path.string(), kMostKeyParts);
    if (levels > kMostLevels) bad_input("{}: its values are nested more than {} deep", path.string(), kMostLevels);
  }
}

// Titles read as in "toml::parse_value: unknown value", and the note says what was expected at the place.
[[noreturn]] void reject_toml(const toml::error_info& error, const Path& path) {
  std::string complaint = error.title();
  RE2::Replace(&complaint, R"(^toml::[\w:]+ )", "");
  const auto& [place, note] = error.locations().at(0);
  if (note.starts_with("expected")) complaint += "; " + note;
  throw Error(Cause::kBadInput,
              text("{}:{}: this is not valid TOML: {}", path.string(), place.first_line_number(), complaint),
              "text goes in straight quotes, and in single ones if it has a backslash; flags are true or false");
}

// A number may be written as 2 or as 2.0.
template <class T>
std::optional<T> value_of(const Toml& node) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (node.is_string()) return node.as_string();
  } else if constexpr (std::is_same_v<T, bool>) {
    if (node.is_boolean()) return node.as_boolean();
  } else {
    if (node.is_integer()) return static_cast<T>(node.as_integer());
    const double number = node.is_floating() ? node.as_floating() : NAN;
    const bool is_whole = std::abs(number) < 0x1p63 && number == std::trunc(number);
    if (std::is_integral_v<T> ? is_whole : std::isfinite(number)) return static_cast<T>(number);
  }
  return std::nullopt;
}

}  // namespace

struct Config::Place {
  Path path;
  std::shared_ptr<const Toml> root;
  const Toml* table;

  [[nodiscard]] const Toml* find(const std::string& key) const {
    return table->contains(key) ? &table->at(key) : nullptr;
  }

  [[nodiscard]] Config inner(const Toml& node, const Config& outer, const std::string& key) const {
    if (!node.is_table()) outer.fail(key, "must be a table");
    return Config(std::make_shared<Place>(path, root, &node));
  }
};

Config Config::load(const Path& path, int64_t format) {
  const Bytes content = Bytes::map(path);
  if (content.size() > kLargestFile)
    bad_input("{} is over {} MiB, so it is no TOML file", path.string(), kLargestFile >> 20);
  std::string source = decode_text(content.view());
  if (source.contains('\0') || !is_utf8(source))
    throw Error(Cause::kBadInput, text("{} is not UTF-8 text, as TOML must be", path.string()), "save it as UTF-8");
  require_shallow_toml(source, path);
  auto parsed = toml::try_parse_str<TomlTypes>(std::move(source), toml::spec::v(1, 0, 0));
  if (parsed.is_err()) reject_toml(parsed.unwrap_err().at(0), path);
  const auto root = std::make_shared<const Toml>(std::move(parsed.unwrap()));
  Config config(std::make_shared<Place>(path, root, root.get()));
  if (const int64_t given = config.integer("format").value_or(1); given < 1 || given > format) {
    config.fail("format", text("is {}, and this version of assay reads up to {}", given, format));
  }
  return config;
}

template <class T>
std::optional<T> Config::value(const std::string& key, std::string_view kind) {
  asked_.insert(key);
  const Toml* node = place_->find(key);
  if (node == nullptr) return std::nullopt;
  std::optional<T> found = value_of<T>(*node);
  if (!found) fail(key, text("must be {}", kind));
  return found;
}

template <class T>
std::vector<T> Config::values(const std::string& key, std::string_view kind) {
  asked_.insert(key);
  std::vector<T> list;
  const auto add = [&](const Toml& node) {
    const std::optional<T> found = value_of<T>(node);
    if (!found) fail(key, text("must be {}", kind));
    list.push_back(*found);
  };
  const Toml* node = place_->find(key);
  if (node != nullptr && node->is_array()) std::ranges::for_each(node->as_array(), add);
  if (node != nullptr && !node->is_array()) add(*node);
  return list;
}

std::optional<std::string> Config::string(const std::string& key) { return value<std::string>(key, "text in quotes"); }
std::optional<bool> Config::flag(const std::string& key) { return value<bool>(key, "true or false"); }
std::optional<int64_t> Config::integer(const std::string& key) { return value<int64_t>(key, "an integer"); }
std::optional<double> Config::number(const std::string& key) { return value<double>(key, "a number"); }

std::optional<Dims> Config::integers(const std::string& key) {
  const Dims list = values<int64_t>(key, "a list of integers");
  return place_->table->contains(key) ? std::optional(list) : std::nullopt;
}

std::vector<double> Config::numbers(const std::string& key) {
  return values<double>(key, "a number or a list of them");
}

std::vector<std::string> Config::strings(const std::string& key) {
  return values<std::string>(key, "a list of texts in quotes");
}

std::optional<Config> Config::table(const std::string& key) {
  asked_.insert(key);
  const Toml* node = place_->find(key);
  return node != nullptr ? std::optional(place_->inner(*node, *this, key)) : std::nullopt;
}

std::vector<std::pair<std::string, Config>> Config::named_tables(const std::string& key) {
  std::vector<std::pair<std::string, Config>> tables;
  const std::optional<Config> outer = table(key);
  if (!outer) return tables;
  for (const auto& [name, node] : outer->place_->table->as_table())
    tables.emplace_back(name, place_->inner(node, *outer, name));
  return tables;
}

std::vector<Config> Config::listed_tables(const std::string& key) {
  asked_.insert(key);
  std::vector<Config> tables;
  const Toml* list = place_->find(key);
  if (list == nullptr) return tables;
  if (!list->is_array()) fail(key, text("must be written as [[{}]]", key));
  for (const Toml& node : list->as_array()) tables.push_back(place_->inner(node, *this, key));
  return tables;
}

void Config::require_all_read() const {
  for (const auto& [key, node] : place_->table->as_table()) {
    if (asked_.contains(key)) continue;
    const std::vector known(std::from_range, asked_);
    fail(key, text("is unknown; {} {}{}", suggest(key, known, "here the keys are"), join(known, ", "),
                   node.is_table() ? ". A name with a dot in it goes in quotes" : ""));
  }
}

void Config::fail(const std::string& key, const std::string& complaint) const {
  const Toml* node = place_->find(key);
  bad_input("{}:{}: \"{}\" {}", place_->path.string(),
            (node != nullptr ? node : place_->table)->location().first_line_number(), key, complaint);
}

std::string quoted(std::string_view untrusted) {
  std::string literal = "\"";
  for (const char32_t c : from_utf8(untrusted)) {
    if (c == '"' || c == '\\') literal += '\\';
    const bool is_control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    literal += is_control ? text("\\u{:04x}", static_cast<uint32_t>(c)) : to_utf8({&c, 1});
  }
  return literal + '"';
}

}  // namespace assay::io
