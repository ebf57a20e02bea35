#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>

#include "assay/base/error.h"
#include "assay/engines/engine.h"

// Output for programs. docs/json.md describes it.
namespace assay::cli {

using Json = nlohmann::ordered_json;

// Prints one object on standard output: "format", and then the members of `body`.
void print_json(const Json& body);
void print_json_error(const Error& error);

Json to_json(std::span<const Finding> findings);
Json to_json(const engines::Info& engine);
Json to_json(const std::string& name, const Type& type);

}  // namespace assay::cli
