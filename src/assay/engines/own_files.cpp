#include "assay/engines/own_files.h"

#include <algorithm>
#include <array>

#include "assay/base/files.h"
#include "assay/engines/descriptor.h"

namespace assay::engines {

std::string with_own_files(const std::string& spec_string,
                           const std::function<std::string(const std::string&, const Path&)>& move) {
  constexpr std::array kKeys{"class", "extension", "mapping", "model", "path", "profile"};
  const Spec spec = Spec::parse(spec_string);
  const bool has_users_library = descriptor_of(spec.name).has_users_library;
  std::string moved = spec_string;
  for (const auto& [key, value] : spec.options) {
    if (!std::ranges::contains(kKeys, key) && (!has_users_library || key != "lib")) continue;
    const std::string path = key == "class" ? value.substr(0, value.rfind(':')) : value;
    const size_t at = moved.find(text("{}={}", key, path));
    if (at == std::string::npos) continue;
    std::vector<std::string> files = key == "extension" ? split(path, ':') : std::vector{path};
    for (std::string& file : files) {
      if (is_there(file)) file = move(key, file);
    }
    moved.replace(at + key.size() + 1, path.size(), join(files, ":"));
  }
  return moved;
}

}  // namespace assay::engines
