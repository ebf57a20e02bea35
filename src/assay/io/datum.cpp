#include "assay/io/datum.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace assay::io {

struct DatumType {
  struct Member {
    std::string_view name, description;
    std::shared_ptr<const DatumType> type;
  };

  std::string_view kind;
  std::string_view name, description;
  std::vector<std::shared_ptr<const DatumType>> of;  // the type of the items, the alternatives, or a record's base
  std::vector<Member> keys;
  std::vector<std::string_view> words;
  bool is_nullable = false, is_optional = false;
};

namespace {

Datum datum_from(Json value, DatumType type) {
  return {std::make_shared<const Json>(std::move(value)), std::make_shared<const DatumType>(std::move(type))};
}

Datum with_keys(Json object, DatumType type, const Keys& keys) {
  // Growing would copy every member.
  object.get_ref<Json::object_t&>().reserve(object.size() + keys.size());
  for (const auto& [name, datum, description] : keys) {
    if (datum.value()) object[name] = datum.json();
    type.keys.push_back({name, description, datum.type()});
  }
  return datum_from(std::move(object), std::move(type));
}

Json type_schema(const DatumType& type) {
  Json json{{"kind", type.kind},
            {"name", type.name},
            {"description", type.description},
            {"nullable", type.is_nullable},
            {"optional", type.is_optional},
            {"words", type.words},
            {"of", Json::array()},
            {"keys", Json::array()}};
  for (const auto& part : type.of) json["of"].push_back(type_schema(*part));
  for (const auto& [name, description, member] : type.keys)
    json["keys"].push_back({{"name", name}, {"description", description}, {"type", type_schema(*member)}});
  return json;
}

}  // namespace

Datum::Datum(std::shared_ptr<const Json> value, std::shared_ptr<const DatumType> type)
    : value_(std::move(value)), type_(std::move(type)) {}

Datum::Datum(bool value) : Datum(datum_from(value, {.kind = "boolean"})) {}
Datum::Datum(int64_t value) : Datum(datum_from(value, {.kind = "integer"})) {}
Datum::Datum(uint64_t value) : Datum(datum_from(value, {.kind = "integer"})) {}
Datum::Datum(double value) : Datum(datum_from(value, {.kind = "number"})) {}
Datum::Datum(std::string_view value) : Datum(datum_from(value, {.kind = "text"})) {}
Datum::Datum(const char* value) : Datum(std::string_view(value)) {}
Datum::Datum(const std::string& value) : Datum(std::string_view(value)) {}
Datum::Datum(const Path& value) : Datum(value.native()) {}

Datum record(std::string_view name, std::string_view description, const Keys& keys) {
  return with_keys(Json::object(), {.kind = "record", .name = name, .description = description}, keys);
}

Datum extended(const Datum& base, std::string_view name, std::string_view description, const Keys& keys) {
  return with_keys(base.json(), {.kind = "record", .name = name, .description = description, .of = {base.type()}},
                   keys);
}

Datum list_like(const Datum& example, std::span<const Datum> items) {
  Json list = Json::array();
  for (const Datum& item : items) list.push_back(item.json());
  return datum_from(std::move(list), {.kind = "list", .of = {example.type()}});
}

Datum map_like(const Datum& example, std::span<const std::pair<std::string, Datum>> entries) {
  Json object = Json::object();
  for (const auto& [key, item] : entries) object[key] = item.json();
  return datum_from(std::move(object), {.kind = "map", .of = {example.type()}});
}

Datum one_of(std::string_view name, std::span<const char* const> words, size_t index) {
  if (index >= words.size()) throw std::logic_error("a report has a value for which no word is declared");
  return datum_from(words[index], {.kind = "choice", .name = name, .words = {words.begin(), words.end()}});
}

Datum either(bool is_first, const Datum& first, const Datum& second) {
  return datum_from((is_first ? first : second).json(), {.kind = "union", .of = {first.type(), second.type()}});
}

Datum or_null(bool condition, const Datum& datum) {
  const auto type = std::make_shared<DatumType>(*datum.type());
  type->is_nullable = true;
  return {condition ? datum.value() : std::make_shared<const Json>(), type};
}

Datum finite_or_null(double value) { return or_null(std::isfinite(value), value); }

Datum positive_or_null(double value) { return or_null(value > 0, value); }

Datum only_if(bool condition, const Datum& datum) {
  const auto type = std::make_shared<DatumType>(*datum.type());
  type->is_optional = true;
  return {condition ? datum.value() : nullptr, type};
}

Keys only_if(bool condition, Keys keys) {
  for (Key& key : keys) key.datum = only_if(condition, key.datum);
  return keys;
}

Datum already_written(const Datum& example, const Json& value) {
  return {std::make_shared<const Json>(value), example.type()};
}

Json schema_of(const Datum& datum) { return type_schema(*datum.type()); }

}  // namespace assay::io
