#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "assay/base/error.h"
#include "assay/engines/engine.h"

// Text for people. Whatever may come from a model or an engine is escaped here.
namespace assay::cli {

enum class Style : uint8_t { kPlain, kBold, kGood, kBad, kWary };

class Terminal {
 public:
  explicit Terminal(FILE* stream);

  Terminal& put(std::string_view untrusted, Style style = Style::kPlain);
  Terminal& line(std::string_view untrusted = {}, Style style = Style::kPlain);

  void print(const Finding& finding);
  void print(const Error& error);

 private:
  FILE* stream_;
  bool has_colour_;
};

// "onnxruntime 1.30.0 (CPU, float32)"
std::string title_of(const engines::Info& engine);

}  // namespace assay::cli
