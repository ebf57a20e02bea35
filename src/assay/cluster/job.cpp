#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/written.h"
#include "assay/cluster/ray.h"
#include "assay/engines/compiled.h"
#include "assay/engines/own_files.h"
#include "assay/inputs/companions.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"

namespace assay::cluster {
namespace {

// python/assay/spreading.py replaces <assay-root> with the root of the job's copy of the files.
std::string path_in_job(const Path& path) { return (path.is_absolute() ? "<assay-root>" : "") + path.string(); }

}  // namespace

std::string Job::bring_back(const Path& folder) {
  results = folder;
  return path_in_job(folder);
}

std::string Job::send_engine(const std::string& spec_string) {
  return engines::with_own_files(spec_string, [&](const std::string& key, const Path& file) {
    return key == "model" ? send_model(file) : send(file);
  });
}

std::string Job::send(const Path& path) {
  if (!is_there(path)) bad_input("{} does not exist", path.string());
  files.push_back(path);
  return path_in_job(path);
}

std::string Job::send_model(const Path& path) {
  if (engines::engine_for_file(path).empty()) files.append_range(io::data_files_of(path));
  std::vector names{inputs::kPreprocessorConfig, inputs::kTokenizerFile};
  names.append_range(inputs::kTextConfigs);
  for (const char* name : names) {
    if (const Path beside = inputs::file_beside(path, name); !beside.empty()) files.push_back(beside);
  }
  if (const Path weights = engines::weights_file_of(path); is_there(weights)) files.push_back(weights);
  return send(path);
}

io::Json JobResult::report() const {
  constexpr int kBadCall = 2;
  io::Json json = io::Json::parse(output, nullptr, false);
  if (!json.is_object()) {
    throw Error(Cause::kUnavailable, text("a task on Ray failed: {}", trim(complaint)),
                "each node needs this version of assay, the engine, and enough memory");
  }
  if (json.contains("error"))
    throw Error(status == kBadCall ? Cause::kBadInput : Cause::kUnavailable, json["error"].at("message"),
                json["error"].at("help"));
  json.erase("format");
  return json;
}

void JobResult::write_folder(const Path& there, const Path& here) const {
  OutputFolder folder(here, OutputFolder::Kind::kReproducer);
  for (const auto& [path, content] : files) {
    const Path name = path.lexically_normal().lexically_relative(there.lexically_normal());
    if (!name.empty() && !std::ranges::contains(name, Path(".."))) write_file(folder.place_of(name), content);
  }
  folder.commit();
}

}  // namespace assay::cluster
