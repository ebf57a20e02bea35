#pragma once

#include <span>

#include "assay/base/error.h"
#include "assay/io/finding_json.h"
#include "assay/verify/report.h"

// Output for programs. docs/json.md describes it.
namespace assay::cli {

using io::Json;

// One object: "format", and then the members of `body`.
std::string document_of(const Json& body);
void print_json(const Json& body);
void print_json_error(const Error& error);

// "ok", "incomplete" or "wrong"
std::string_view name_of(verify::Verdict verdict);

Json to_json(std::span<const Finding> findings);
Json to_json(const engines::Info& engine);
Json to_json(const std::string& name, const Type& type);

}  // namespace assay::cli
