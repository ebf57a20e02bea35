#pragma once

#include <functional>
#include <span>

#include "assay/base/error.h"
#include "assay/io/finding_json.h"
#include "assay/verify/report.h"

// Output for programs. docs/reference/json.md describes it.
namespace assay::cli {

using io::Json;

// One object: "format", and then the members of `body`.
std::string document_of(const Json& body);
Json to_json(const Error& error);

// Where a command's report goes.
struct Output {
  bool as_json = false;  // on standard output, in place of text
  Path json_file;

  void show(const Json& body, const std::function<void()>& print_text) const;
};

// "ok", "incomplete" or "wrong"
std::string_view name_of(Verdict verdict);

Json to_json(std::span<const Finding> findings);
Json to_json(const engines::Info& engine);
Json to_json(const std::string& name, const Type& type);

}  // namespace assay::cli
