#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "assay/base/bytes.h"
#include "assay/tensor/dims.h"

namespace assay::io {

// A table of a TOML file that a user wrote. Every complaint is a bad input that names the file and the line.
class Config {
 public:
  // `format` is the newest version of this kind of file, which its key "format" may give.
  static Config load(const Path& path, int64_t format);

  // Each gives nothing if the key is not there.
  std::optional<std::string> string(const std::string& key);
  std::optional<bool> flag(const std::string& key);
  std::optional<int64_t> integer(const std::string& key);
  std::optional<double> number(const std::string& key);
  std::optional<Dims> integers(const std::string& key);
  std::optional<Config> table(const std::string& key);

  // A single value counts as a list of one.
  std::vector<double> numbers(const std::string& key);
  std::vector<std::string> strings(const std::string& key);

  // These read the tables written as [key.NAME] and as [[key]].
  std::vector<std::pair<std::string, Config>> named_tables(const std::string& key);
  std::vector<Config> listed_tables(const std::string& key);

  // Throws for a key that nothing asked for: it is most likely misspelt.
  void require_all_read() const;

  [[noreturn]] void fail(const std::string& key, const std::string& complaint) const;

 private:
  struct Place;

  explicit Config(std::shared_ptr<const Place> place) : place_(std::move(place)) {}

  template <class T>
  std::optional<T> value(const std::string& key, std::string_view kind);
  template <class T>
  std::vector<T> values(const std::string& key, std::string_view kind);

  std::shared_ptr<const Place> place_;
  std::set<std::string> asked_;
};

// Any text as a string literal that TOML and Python both read.
std::string quoted(std::string_view untrusted);

}  // namespace assay::io
