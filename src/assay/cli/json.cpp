#include "assay/cli/json.h"

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "assay/base/files.h"
#include "assay/io/digest.h"

namespace assay::cli {
namespace {

constexpr int kFormat = 1;
constexpr std::array kVerdictWords{"ok", "incomplete", "wrong"};
constexpr std::array kSamenessWords{"same", "incomplete", "different"};

// A digest costs a pass over the weights, so it is filled in only when the JSON is wanted.
void fill_digests(Json& json) {
  if (json.is_object() && json.contains("digest") && json["digest"].is_null()) {
    const std::string digest = io::digest_of_file(json.value(json.contains("path") ? "path" : "model", ""));
    if (!digest.empty()) json["digest"] = digest;
  }
  if (!json.is_structured()) return;
  for (Json& inner : json) fill_digests(inner);
}

}  // namespace

std::string document_of(const Json& body) {
  Json whole{{"format", kFormat}};
  whole.update(body);
  return whole.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

void Output::show(const Json& body, const std::function<void()>& print_text) const {
  if (!as_json) print_text();
  if (!as_json && json_file.empty()) return;
  Json whole = body;
  fill_digests(whole);
  const std::string document = document_of(whole);
  if (as_json) std::fputs(document.c_str(), stdout);
  if (!json_file.empty()) write_file(json_file, document);
}

std::string_view name_of(Verdict verdict) { return kVerdictWords.at(std::to_underlying(verdict)); }
std::string_view sameness_of(Verdict verdict) { return kSamenessWords.at(std::to_underlying(verdict)); }

io::Key digest_key() {
  return {"digest", or_null(false, ""), "Identifies the model's graph and weights; null if the file cannot be read"};
}

Datum verdict_word(Verdict verdict) { return one_of("Verdict", kVerdictWords, verdict); }
Datum sameness_word(Verdict verdict) { return one_of("Sameness", kSamenessWords, verdict); }

Datum error_record(const Error& error) {
  constexpr std::array kCauses{"bad-input", "invalid-model", "unsupported", "unavailable"};
  return record(
      "Failure", "Why there is no report.",
      {{"cause", one_of("Cause", kCauses, error.cause()), "The first two give the exit status 2, and the others 3"},
       {"message", error.what(), "What went wrong"},
       {"help", error.help(), "A way out, or empty"}});
}

Datum error_report(const Error& error) {
  return record("ErrorReport", "What any command prints if it cannot produce its report.",
                {{"error", error_record(error), "No other report has this key"}});
}

Datum finding_list(std::span<const Finding> findings) { return list_of(findings, io::finding_record); }

Datum engine_record(const engines::Info& engine) {
  return record("Engine", "An engine. All but its name is empty if it is missing.",
                {{"name", engine.name, "As in `--engine`"},
                 {"version", engine.version, "The version of its library"},
                 {"device", engine.device, "What it computes on"},
                 {"precision", engine.title.empty() ? "" : engine.profile.name, "The precision that it is held to"},
                 {"library", engine.library, "Where it was found"},
                 {"settings", engine.settings, "What its results depend on, such as a compiler's pipeline"},
                 {"host", engine.host, "The machine, if it is another"}});
}

Keys type_keys(const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return {{"dtype", type.is_tensor() ? std::string(name_of(type.dtype)) : type.to_text(),
           "The element type, or the description of a sequence"},
          {"shape", or_null(dims.has_value(), dims.value_or(Dims())), "Null for a sequence"}};
}

Datum tensor_record(const std::string& name, const Type& type) {
  Keys keys{{"name", name, "The tensor's name"}};
  keys.append_range(type_keys(type));
  return record("TensorType", "A tensor, without its values.", keys);
}

}  // namespace assay::cli
