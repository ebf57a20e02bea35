#include "assay/cli/json.h"

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "assay/base/files.h"

namespace assay::cli {
namespace {

constexpr int kFormat = 1;

}  // namespace

std::string document_of(const Json& body) {
  Json whole{{"format", kFormat}};
  whole.update(body);
  return whole.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

void Output::show(const Json& body, const std::function<void()>& print_text) const {
  if (as_json) {
    std::fputs(document_of(body).c_str(), stdout);
  } else {
    print_text();
  }
  if (!json_file.empty()) write_file(json_file, document_of(body));
}

std::string_view name_of(Verdict verdict) {
  constexpr std::array kNames{"ok", "incomplete", "wrong"};
  return kNames.at(std::to_underlying(verdict));
}

Json to_json(const Error& error) {
  constexpr std::array kCauses{"bad-input", "invalid-model", "unsupported", "unavailable"};
  return {
      {"error",
       {{"cause", kCauses.at(std::to_underlying(error.cause()))}, {"message", error.what()}, {"help", error.help()}}}};
}

Json to_json(std::span<const Finding> findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) list.push_back(io::to_json(finding));
  return list;
}

Json to_json(const engines::Info& engine) {
  return {{"name", engine.name},       {"version", engine.version},
          {"device", engine.device},   {"precision", engine.title.empty() ? "" : engine.profile.name},
          {"library", engine.library}, {"settings", engine.settings},
          {"host", engine.host}};
}

Json to_json(const std::string& name, const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return {{"name", name},
          {"dtype", type.is_tensor() ? std::string(name_of(type.dtype)) : type.to_text()},
          {"shape", dims ? Json(*dims) : Json()}};
}

}  // namespace assay::cli
