#include "assay/engines/own_files.h"

#include <algorithm>
#include <array>

namespace assay::engines {

std::string with_own_files(const std::string& spelling,
                           const std::function<std::string(const std::string&, const Path&)>& move) {
  constexpr std::array kKeys{"class", "extension", "mapping", "model", "path", "profile"};
  const Spec spec = Spec::parse(spelling);
  std::string moved = spelling;
  for (const auto& [key, value] : spec.options) {
    if (!std::ranges::contains(kKeys, key) && (spec.name != "plugin" || key != "lib")) continue;
    const std::string path = key == "class" ? value.substr(0, value.rfind(':')) : value;
    const size_t at = moved.find(text("{}={}", key, path));
    if (std::error_code ignored; at != std::string::npos && std::filesystem::exists(path, ignored))
      moved.replace(at + key.size() + 1, path.size(), move(key, path));
  }
  return moved;
}

}  // namespace assay::engines
