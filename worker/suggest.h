#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace assay {

// `did you mean "x"? ` for the known name that `given` is most likely a slip for, and then `rest`.
std::string suggest(std::string_view given, const std::vector<std::string>& known, std::string_view rest = {});

// "a, b or c"
std::string alternatives(const std::vector<std::string>& names, std::string_view last = " or ");

}  // namespace assay
