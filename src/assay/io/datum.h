#pragma once

#include <array>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "assay/io/json.h"

// A report is declared by the function that writes it. That function gives a record, in which each key has its value
// and its description. The value's type does not depend on the value, so calling the function on a default-constructed
// report gives the schema, from which tools/generate.py makes the Python types, the viewer's types and the docs.
//
// Names, descriptions and choices are not copied, and must be literals.
namespace assay::io {

struct DatumType;

// A JSON value, with the type of all the values that may stand in its place.
class Datum {
 public:
  // These are implicit, so that a key can be written as {"name", value, "description"}.
  // NOLINTBEGIN(google-explicit-constructor)
  Datum(bool value);
  Datum(int64_t value);
  Datum(uint64_t value);
  Datum(double value);
  Datum(const char* value);
  Datum(std::string_view value);
  Datum(const std::string& value);
  Datum(const Path& value);
  template <class T>
  Datum(const std::vector<T>& items);
  // NOLINTEND(google-explicit-constructor)

  // Without a value, it leaves its key out of the record.
  Datum(std::shared_ptr<const Json> value, std::shared_ptr<const DatumType> type);

  [[nodiscard]] const Json& json() const { return *value_; }
  [[nodiscard]] const std::shared_ptr<const Json>& value() const { return value_; }
  [[nodiscard]] const std::shared_ptr<const DatumType>& type() const { return type_; }

 private:
  std::shared_ptr<const Json> value_;
  std::shared_ptr<const DatumType> type_;
};

struct Key {
  std::string_view name;
  Datum datum;
  std::string_view description;  // in Markdown
};

using Keys = std::vector<Key>;

// An object with fixed keys. `name` is that of its class in Python and in TypeScript.
Datum record(std::string_view name, std::string_view description, const Keys& keys);

// A record with the keys of `base`, and further ones.
Datum extended(const Datum& base, std::string_view name, std::string_view description, const Keys& keys);

// A list, and an object with any keys. `example` gives the type of the items, since there may be none.
Datum list_like(const Datum& example, std::span<const Datum> items);
Datum map_like(const Datum& example, std::span<const std::pair<std::string, Datum>> entries);

// One of a few words. `name` is that of the type.
Datum one_of(std::string_view name, std::span<const char* const> words, size_t index);

// A value that has one of two types.
Datum either(bool is_first, const Datum& first, const Datum& second);

// The value if the condition holds, and else null.
Datum or_null(bool condition, const Datum& datum);
Datum finite_or_null(double value);
Datum positive_or_null(double value);

// The key, or each of the keys, is left out unless the condition holds.
Datum only_if(bool condition, const Datum& datum);
Keys only_if(bool condition, Keys keys);

// JSON that another run of assay wrote with the declaration that gave `example`.
Datum already_written(const Datum& example, const Json& value);

// The type as JSON: its `kind`, whether it is `nullable` or `optional`, and what that kind has.
Json schema_of(const Datum& datum);

template <class Enum>
  requires std::is_enum_v<Enum>
Datum one_of(std::string_view name, std::span<const char* const> words, Enum value) {
  return one_of(name, words, size_t{std::to_underlying(value)});
}

// `declare` must also take a default-constructed item.
template <class Items, class Declare>
Datum list_of(const Items& items, const Declare& declare) {
  std::vector<Datum> declared;
  for (const auto& item : items) declared.push_back(declare(item));
  return list_like(declare(std::ranges::range_value_t<Items>{}), declared);
}

template <class Entries>
Datum map_of(const Entries& entries) {
  const std::vector<std::pair<std::string, Datum>> declared(entries.begin(), entries.end());
  return map_like(std::ranges::range_value_t<Entries>{}.second, declared);
}

template <class T, class Declare>
Datum or_null(const std::optional<T>& value, const Declare& declare) {
  return or_null(value.has_value(), value ? declare(*value) : declare(T{}));
}

template <class T>
Datum::Datum(const std::vector<T>& items) : Datum(list_like(T{}, std::vector<Datum>(items.begin(), items.end()))) {}

}  // namespace assay::io
