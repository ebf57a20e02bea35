#pragma once

#include <functional>
#include <span>

#include "assay/base/error.h"
#include "assay/io/datum.h"
#include "assay/io/finding_json.h"
#include "assay/verify/report.h"

// Output for programs, and the parts that several reports share. io/datum.h says how a report is declared.
namespace assay::cli {

using io::Datum, io::Json, io::Keys;
using io::either, io::extended, io::finite_or_null, io::list_of, io::map_of, io::one_of, io::only_if, io::or_null;
using io::positive_or_null, io::record;

// One object: "format", and then the members of `body`.
std::string document_of(const Json& body);

Datum error_record(const Error& error);
// What is printed in place of a report.
Datum error_report(const Error& error);

// Where a command's report goes.
struct Output {
  bool as_json = false;  // on standard output, in place of text
  Path json_file;

  void show(const Json& body, const std::function<void()>& print_text) const;
};

// "ok", "incomplete" or "wrong"
std::string_view name_of(Verdict verdict);

// The verdict of a comparison: "same", "incomplete" or "different".
std::string_view sameness_of(Verdict verdict);

// The key that follows a model's path in a record. Output::show() gives it its value.
io::Key digest_key();

Datum verdict_word(Verdict verdict);
Datum sameness_word(Verdict verdict);

Datum finding_list(std::span<const Finding> findings);
Datum engine_record(const engines::Info& engine);

// `dtype` and `shape`; and the same with a name.
Keys type_keys(const Type& type);
Datum tensor_record(const std::string& name, const Type& type);

}  // namespace assay::cli
