#include "worker/engines/ort/native/ort_api.h"

#include <cstdlib>
#include <regex>

namespace assay::worker {
namespace {

// The oldest that has all we call but for plugins: that of ONNX Runtime 1.18.
constexpr uint32_t kApiVersion = 18;

// Its messages often hold the place in its own source that they come from: "/src/model.cc:202 Model::Model(int) ".
std::string without_source_places(const std::string& message) {
  constexpr size_t kLongestMessage = 2000;  // The matcher recurses on each character.
  static const std::regex kPlace(
      R"(/?[\w/.-]+\.(cc|h|cpp):\d+ [^()]*\(([^()]|\([^()]*\))*\)( const)?( \[with [^\]]*\])? )");
  return std::regex_replace(message.substr(0, kLongestMessage), kPlace, " ");
}

}  // namespace

Ort::Ort(const std::vector<std::string_view>& libraries) {
  ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  const Library library(libraries, "ONNX Runtime");
  library_ = library.path();
  const OrtApiBase* base = library.require<const OrtApiBase*()>("OrtGetApiBase")();
  version_ = base->GetVersionString();
  const bool has_plugins = ORT_API_VERSION >= kFirstWithPlugins && minor_version() >= kFirstWithPlugins;
  api_ = base->GetApi(has_plugins ? kFirstWithPlugins : kApiVersion);
  if (api_ == nullptr)
    throw Failure("missing", library_ + " is version " + version_ + ", and assay needs 1.18 or later");
}

void Ort::check(OrtStatus* status, const char* cause) const {
  if (status == nullptr) return;
  const OrtOwner<OrtStatus> owner(status, api_->ReleaseStatus);
  throw Failure(cause, without_source_places(api_->GetErrorMessage(status)));
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size());
  for (const std::string& string : strings) pointers.push_back(string.c_str());
  return pointers;
}

}  // namespace assay::worker
