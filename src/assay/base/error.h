#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "assay/base/text.h"
#include "worker/suggest.h"

namespace assay {

// Whose fault an error is. Anything else that is thrown is a bug in assay.
enum class Cause : uint8_t {
  kBadInput,      // the call, or a file that cannot be read
  kInvalidModel,  // the model breaks ONNX's rules, at least on these inputs
  kUnsupported,   // valid, but assay cannot do it
  kUnavailable,   // the machine lacks something: an engine, memory, disk space
};

class Error : public std::runtime_error {
 public:
  Error(Cause cause, const std::string& message, std::string help = {})
      : std::runtime_error(message), cause_(cause), help_(std::move(help)) {}

  [[nodiscard]] Cause cause() const { return cause_; }
  [[nodiscard]] const std::string& help() const { return help_; }

  // The same error, saying where it happened.
  [[nodiscard]] Error within(std::string_view place) const { return {cause_, text("{}: {}", place, what()), help_}; }

 private:
  Cause cause_;
  std::string help_;
};

template <class... Args>
[[noreturn]] void bad_input(std::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(Cause::kBadInput, text(pattern, args...));
}

template <class... Args>
[[noreturn]] void invalid_model(std::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(Cause::kInvalidModel, text(pattern, args...));
}

template <class... Args>
[[noreturn]] void unsupported(std::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(Cause::kUnsupported, text(pattern, args...));
}

// The place of `given` among the values that a flag or an option takes. Throws, with a suggestion, if it is none.
size_t choice_among(std::string_view flag, std::string_view given, const std::vector<std::string>& choices);

// Runs `work`, and prefixes any Error that it throws with `place`.
template <class Work>
decltype(auto) within(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw error.within(place);
  }
}

}  // namespace assay
