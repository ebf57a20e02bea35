#include "assay/io/config.h"

#include <toml++/toml.h>

#include <cmath>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/unicode.h"

namespace assay::io {

struct Config::Place {
  Path path;
  std::shared_ptr<const toml::table> root;
  const toml::table* table;

  [[nodiscard]] Config inner(const toml::node& node, const Config& outer, const std::string& key) const {
    if (!node.is_table()) outer.fail(key, "must be a table");
    return Config(std::make_shared<Place>(path, root, node.as_table()));
  }
};

namespace {

constexpr size_t kLargestFile = 64 << 20;

// The parser goes one call deeper for each part of a dotted key.
constexpr int kMostDotsInARow = 200;

void require_shallow(std::string_view source, const Path& path) {
  int dots = 0;
  for (const char c : source) {
    dots = c == '\n' || c == ',' ? 0 : dots + static_cast<int>(c == '.');
    if (dots > kMostDotsInARow) bad_input("{}: a key has more than {} parts", path.string(), kMostDotsInARow);
  }
}

// The library would take 1 for true, and true for 1.
template <class T>
std::optional<T> value_of(const toml::node& node) {
  if (node.is_boolean() != std::is_same_v<T, bool>) return std::nullopt;
  if (node.is_floating_point() && !std::isfinite(node.value_or(0.0))) return std::nullopt;
  return node.value<T>();
}

}  // namespace

Config Config::load(const Path& path, int64_t format) {
  const Bytes content = Bytes::map(path);
  if (content.size() > kLargestFile)
    bad_input("{} is over {} MiB, so it is no TOML file", path.string(), kLargestFile >> 20);
  const std::string source = decode_text(content.view());
  require_shallow(source, path);
  std::shared_ptr<const toml::table> root;
  try {
    root = std::make_shared<const toml::table>(toml::parse(source));
  } catch (const toml::parse_error& error) {
    throw Error(
        Cause::kBadInput,
        text("{}:{}: this is not valid TOML: {}", path.string(), error.source().begin.line, error.description()),
        "text goes in straight quotes, and in single ones if it has a backslash; flags are true or false");
  }
  Config config(std::make_shared<Place>(path, root, root.get()));
  if (const int64_t given = config.integer("format").value_or(1); given < 1 || given > format) {
    config.fail("format", text("is {}, and this version of assay reads up to {}", given, format));
  }
  return config;
}

template <class T>
std::optional<T> Config::value(const std::string& key, std::string_view kind) {
  asked_.insert(key);
  const toml::node* node = place_->table->get(key);
  if (node == nullptr) return std::nullopt;
  std::optional<T> found = value_of<T>(*node);
  if (!found) fail(key, text("must be {}", kind));
  return found;
}

template <class T>
std::vector<T> Config::values(const std::string& key, std::string_view kind) {
  asked_.insert(key);
  std::vector<T> list;
  const auto add = [&](const toml::node& node) {
    const std::optional<T> found = value_of<T>(node);
    if (!found) fail(key, text("must be {}", kind));
    list.push_back(*found);
  };
  const toml::node* node = place_->table->get(key);
  if (node != nullptr && node->is_array()) std::ranges::for_each(*node->as_array(), add);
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
  const toml::node* node = place_->table->get(key);
  return node != nullptr ? std::optional(place_->inner(*node, *this, key)) : std::nullopt;
}

std::vector<std::pair<std::string, Config>> Config::named_tables(const std::string& key) {
  std::vector<std::pair<std::string, Config>> tables;
  const std::optional<Config> outer = table(key);
  if (!outer) return tables;
  for (const auto& [name, node] : *outer->place_->table) {
    const std::string spelling(name.str());
    tables.emplace_back(spelling, place_->inner(node, *outer, spelling));
  }
  return tables;
}

std::vector<Config> Config::listed_tables(const std::string& key) {
  asked_.insert(key);
  std::vector<Config> tables;
  const toml::node* list = place_->table->get(key);
  if (list == nullptr) return tables;
  if (!list->is_array()) fail(key, text("must be written as [[{}]]", key));
  for (const toml::node& node : *list->as_array()) tables.push_back(place_->inner(node, *this, key));
  return tables;
}

void Config::require_all_read() const {
  for (const auto& [name, node] : *place_->table) {
    const std::string key(name.str());
    if (asked_.contains(key)) continue;
    const std::vector known(std::from_range, asked_);
    fail(key, text("is unknown; {} {}{}", suggest(key, known, "here the keys are"), join(known, ", "),
                   node.is_table() ? ". A name with a dot in it goes in quotes" : ""));
  }
}

void Config::fail(const std::string& key, const std::string& complaint) const {
  const toml::node* node = place_->table->get(key);
  bad_input("{}:{}: \"{}\" {}", place_->path.string(), (node != nullptr ? node : place_->table)->source().begin.line,
            key, complaint);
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
