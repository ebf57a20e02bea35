#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "assay/base/error.h"
#include "assay/verify/report.h"

// Text for people. Whatever may come from a model or an engine is escaped here.
namespace assay::cli {

enum class Style : uint8_t { kPlain, kBold, kGood, kBad, kWary };

class Terminal {
 public:
  explicit Terminal(FILE* stream);

  Terminal& put(std::string_view untrusted, Style style = Style::kPlain);
  Terminal& line(std::string_view untrusted = {}, Style style = Style::kPlain);

  // Broken at spaces, to fit a page.
  void paragraph(std::string_view words);

  void print(const Finding& finding);
  void print(const Error& error);

  // Each with an empty line after it. Past the first few of a rule, only their headings.
  void print(std::span<const Finding> findings);

  // `summary` starts with the verdict's word, and a colon.
  void print_verdict(Verdict verdict, std::string_view summary);

 private:
  FILE* stream_;
  bool has_colour_;
};

// "error[wrong-node]", and the lines that go below the message.
std::string heading_of(const Finding& finding);
std::vector<std::string> lines_of(const Finding& finding);

// "layer1.conv (model.py:41)"
std::string place_of(const Source& source);

// "2 errors"
std::string count_errors(std::span<const Finding> findings);

// "2 instances, batches of up to 8"
std::string batching_text(int64_t instances, int64_t max_batch, const std::string& why_unbatched);

// "onnxruntime 1.30.0 (CPU, float32)"
std::string title_of(const engines::Info& engine);

}  // namespace assay::cli
