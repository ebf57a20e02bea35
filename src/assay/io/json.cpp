#include "assay/io/json.h"

#include <nlohmann/json.hpp>

#include "assay/base/error.h"
#include "assay/base/unicode.h"

namespace assay::io {
namespace {

// The library copies and prints a value by recursion.
constexpr size_t kDeepest = 64;

// The library's own builder has no limit, and looks through an ordered object for each key that it adds.
class Builder : public Json::json_sax_t {
 public:
  explicit Builder(Json& root) : root_(root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(int64_t value) override { return add(value); }
  bool number_unsigned(uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*digits*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(); }
  bool start_array(size_t /*size*/) override { return open(); }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() override { return add(close().values); }

  bool end_object() override {
    Level level = close();
    Json object = Json::object();
    auto& members = object.get_ref<Json::object_t&>();
    members.reserve(level.keys.size());
    for (size_t i = 0; i < level.keys.size(); ++i)
      members.emplace_back(std::move(level.keys[i]), std::move(level.values[i]));
    return add(std::move(object));
  }

  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view complaint = error.what();
    bad_input("this is not valid JSON: {}", complaint.substr(complaint.find(' ') + 1, 200));
  }

 private:
  struct Level {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool open() {
    if (open_.size() == kDeepest) bad_input("its JSON nests more than {} deep", kDeepest);
    open_.emplace_back();
    return true;
  }

  Level close() {
    Level level = std::move(open_.back());
    open_.pop_back();
    return level;
  }

  bool add(Json value) {
    (open_.empty() ? root_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  Json& root_;
  std::vector<Level> open_;
};

}  // namespace

Json parse_json(std::string_view source) {
  Json root;
  Builder builder(root);
  Json::sax_parse(source, &builder);
  return root;
}

std::string dump_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

void read_json_file(const Path& path, std::string_view kind, const std::string& help,
                    const std::function<void(Json&)>& read, size_t largest) {
  const Bytes content = Bytes::map(path);
  const std::string complaint = text("{} is no {}", path.string(), kind);
  Json json;
  try {
    if (content.size() > largest) bad_input("it is past the limit of {} MiB", largest >> 20);
    json = parse_json(decode_text(content.view()));
  } catch (const Error& error) {
    throw Error(Cause::kBadInput, text("{}: {}", complaint, error.what()), help);
  }
  try {
    read(json);
  } catch (const Json::exception&) {
    throw Error(Cause::kBadInput, complaint, help);
  }
}

}  // namespace assay::io
