#include "assay/base/error.h"

#include <algorithm>

namespace assay {

size_t choice_among(std::string_view flag, std::string_view given, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, given);
  if (found != choices.end()) return found - choices.begin();
  throw Error(Cause::kBadInput, text("{} is {}, not \"{}\"", flag, alternatives(choices), given),
              suggest(given, choices));
}

}  // namespace assay
